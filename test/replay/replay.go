// Package replay keeps the evidence of real failures in the lab, and what the judge
// must say of each. The tests of internal/analysis and internal/output read it with no cluster.
package replay

import (
	"bytes"
	"embed"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
)

//go:embed testdata
var files embed.FS

// Case is a line of testdata/cases.txt, which describes the columns.
type Case struct {
	Test    string
	Without []string

	Verdict  string
	Rule     string
	Findings []string
	Words    []string
}

func (c Case) String() string { return strings.Join(append([]string{c.Test}, c.Without...), " -") }

// Cases returns them all. A line that is not a case panics, as a bad constant would.
func Cases() (all []Case) {
	text, _ := files.ReadFile("testdata/cases.txt") // it is embedded
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		columns := strings.Split(line, "|")
		if len(columns) != 5 {
			panic("cases.txt: this line does not have five columns: " + line)
		}
		for i := range columns {
			columns[i] = strings.TrimSpace(columns[i])
		}
		name := strings.Split(columns[0], " -")
		all = append(all, Case{name[0], name[1:], columns[1], columns[2], strings.Fields(columns[3]), strings.Split(columns[4], " ... ")})
	}
	return all
}

// File returns the path in this folder of the archive that a live test gave.
func File(test string) string {
	folder, name, _ := strings.Cut(test, "/Test")
	return fmt.Sprintf("testdata/%s/%s.zip", strings.ReplaceAll(folder, "/", "-"), strings.ReplaceAll(name, "/", "."))
}

// ReadParts returns the parts of an archive that holds nothing else.
func ReadParts(data []byte) (parts []*archive.Part, err error) {
	r, err := archive.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	for _, item := range r.Items() {
		p, err := r.ReadPart(item)
		if err != nil {
			return nil, err
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// Parts returns the case's evidence, which the caller may change.
func (c Case) Parts(t testing.TB) []*archive.Part {
	t.Helper()
	data, err := files.ReadFile(File(c.Test))
	if err != nil {
		t.Fatalf("%v; run: make record RECORD=%s", err, c.Test)
	}
	parts, err := ReadParts(data)
	if err != nil {
		t.Fatal(err)
	}
	for _, what := range c.Without {
		parts = slices.DeleteFunc(parts, func(p *archive.Part) bool { return p.Node.Name == what })
		for _, p := range parts {
			remove(t, p, what)
		}
	}
	return parts
}

func remove(t testing.TB, p *archive.Part, what string) {
	switch what {
	case "stacks":
		p.Processes = nil
	case "slurm":
		p.Steps, p.Job.Status, p.Job.StepStatus, p.Ending = nil, 0, 0, nil
	case "output":
		p.Texts = slices.DeleteFunc(p.Texts, func(t archive.Text) bool { return t.Kind == archive.TextOutput })
	case "n1", "n2":
	default:
		t.Fatalf("cases.txt: -%s is not one of -stacks, -slurm, -output, -n1 and -n2", what)
	}
}

// Job opens the case's evidence as a reader of an archive has it.
func (c Case) Job(t testing.TB) *jobdata.Job {
	t.Helper()
	return Open(t, c.Parts(t)...)
}

// Open is Job for parts that a test has changed or made up.
func Open(t testing.TB, parts ...*archive.Part) *jobdata.Job {
	t.Helper()
	job, err := jobdata.OpenFile(madeup.File(t, parts...))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { job.Close() })
	return job
}
