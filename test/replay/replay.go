// Package replay keeps the evidence of real failures in the lab, and what the judge
// must say of each. The tests of internal/analysis and internal/output read it with no cluster.
package replay

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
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
	Added    string
}

func (c Case) String() string { return strings.Join(append([]string{c.Test}, c.Without...), " -") }

// Cases returns them all. A line that is not a case panics, as a bad constant would.
func Cases() (all []Case) {
	text, _ := files.ReadFile("testdata/cases.txt") // it is embedded
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		columns := strings.SplitN(line+"|", "|", 6)
		if len(columns) < 6 {
			panic("cases.txt: this line has fewer than five columns: " + line)
		}
		for i := range columns {
			columns[i] = strings.TrimSpace(columns[i])
		}
		name := strings.Split(columns[0], " -")
		all = append(all, Case{name[0], name[1:], columns[1], columns[2], strings.Fields(columns[3]), strings.Split(columns[4], " ... "), strings.TrimSuffix(columns[5], "|")})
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
	for added := range strings.SplitSeq(c.Added, " ++ ") {
		if added != "" {
			add(t, parts, added)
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
	case "dumps":
		p.FlightDumps = nil
	case "authors":
		for i := range p.Processes {
			p.Processes[i].Errors = ""
		}
	case "n1", "n2":
	default:
		t.Fatalf("cases.txt: -%s is not one of -stacks, -slurm, -output, -dumps, -authors, -n1 and -n2", what)
	}
}

// add takes "KIND NODE: TEXT".
func add(t testing.TB, parts []*archive.Part, added string) {
	where, text, _ := strings.Cut(added, ": ")
	kind, node, _ := strings.Cut(where, " ")
	i := slices.IndexFunc(parts, func(p *archive.Part) bool { return p.Node.Name == node })
	if i < 0 {
		t.Fatalf("cases.txt: %q does not end with a node that has a part", where)
	}
	switch p := parts[i]; kind {
	case "gpus":
		addGPUs(p, text)
	case "event":
		addEvent(t, parts, p, text)
	case "errors":
		for _, r := range programs(p) {
			r.Process().Errors = strings.ReplaceAll(text, `\n`, "\n")
		}
	case "bus-code":
		setBusCode(p, text)
	case "still":
		standStill(p, text)
	case "succeeds":
		succeed(p)
	case archive.TextKernel:
		text = p.End.Format(time.RFC3339) + " " + text
		fallthrough
	case archive.TextOutput, archive.TextSideLog:
		p.Texts = slices.Insert(p.Texts, 0, archive.Text{Kind: kind, Head: []byte(strings.ReplaceAll(text, `\n`, "\n") + "\n")})
	default:
		t.Fatalf("cases.txt: its head lists what can be added, and %q is not there", kind)
	}
}

// Brief writes a verdict's kind, signal, ranks and hosts as Case.Verdict has them.
func Brief(v verdict.Verdict) string {
	ranks := strings.ReplaceAll(strings.Trim(fmt.Sprint(v.Ranks), "[]"), " ", ",")
	return strings.Join([]string{v.Kind, cmp.Or(v.Signal, "-"), cmp.Or(ranks, "-"), cmp.Or(strings.Join(v.Hosts, ","), "-")}, " ")
}

// Each runs a subtest on the report of every case.
func Each(t *testing.T, test func(*testing.T, Case, *analysis.Report)) {
	for _, c := range Cases() {
		t.Run(c.String(), func(t *testing.T) { test(t, c, analysis.Analyze(c.Job(t))) })
	}
}

// Report returns that of the case whose first column is name.
func Report(t testing.TB, name string) *analysis.Report {
	t.Helper()
	test := strings.Split(name, " -")
	return analysis.Analyze(Case{Test: test[0], Without: test[1:]}.Job(t))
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
