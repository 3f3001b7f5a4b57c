// Package probe asks the lab's jobcrash about a job, as the job's user would. It
// decodes the JSON by its documented names, sharing no type with the product.
package probe

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/test/lab"
)

// Report is the output of show --json.
type Report struct {
	Schema int
	Job    struct {
		ID                   int
		Alias, Cluster, User string
		MissingNodes         []string `json:"missing_nodes"`
	}
	Verdict struct {
		Kind, Signal, Summary, Signature string
		Provisional                      bool
		Ranks                            []int
		Hosts                            []string
	}
	Ranks    []Rank
	Findings []struct{ ID, Message string }
	Gaps     []struct{ Host, Message, Setting string }

	Text string `json:"-"` // all of it, for a failure's message
}

// Rank is an element of Report.Ranks.
type Rank struct {
	Step, Host, Role string
	Program, Image   string
	Rank, PID        int
	Core             bool
	Frames           []Frame
}

// Frame is an element of Rank.Frames.
type Frame struct {
	Function, File, Module, Offset string
	BuildID                        string `json:"build_id"`
	Line                           int
}

// Origin returns the first rank with that role.
func (r *Report) Origin(t testing.TB) Rank {
	t.Helper()
	i := slices.IndexFunc(r.Ranks, func(k Rank) bool { return k.Role == "origin" })
	if i < 0 {
		t.Fatalf("no rank is the origin:\n%s", r.Text)
	}
	return r.Ranks[i]
}

// HasGap reports whether some gap's message holds text.
func (r *Report) HasGap(text string) bool {
	for _, g := range r.Gaps {
		if strings.Contains(g.Message, text) {
			return true
		}
	}
	return false
}

// Calls reports whether the rank's stack has a function of that name, or its
// large-count variant.
func (k Rank) Calls(function string) bool {
	return slices.ContainsFunc(k.Frames, func(f Frame) bool { return strings.TrimSuffix(f.Function, "_c") == function })
}

// Leftovers lists what the nodes' spools hold of a job.
func Leftovers(l *lab.T, id string) (names []string) {
	for _, node := range lab.Nodes {
		entries, _ := os.ReadDir(l.Spool(node)) // a spool that does not exist holds nothing
		for _, e := range entries {
			if strings.Contains(e.Name()+".", "."+node+"."+id+".") {
				names = append(names, e.Name())
			}
		}
	}
	return names
}

// Settle waits until the job has ended and all that it left has been uploaded.
func Settle(l *lab.T, job *lab.TestJob) lab.Record {
	end := job.Wait()
	for _, r := range job.Records() {
		id := strconv.Itoa(r.ID)
		l.Await("the spools to empty", func() bool { return len(Leftovers(l, id)) == 0 })
	}
	return end
}

// Jobcrash runs a verb that must succeed, and returns its standard output.
func Jobcrash(t testing.TB, l *lab.T, job *lab.TestJob, args ...string) string {
	t.Helper()
	out := l.Run(job.User, job.Dir, append([]string{"jobcrash"}, args...)...)
	if out.Status != 0 {
		t.Fatalf("jobcrash %s: %+v", strings.Join(args, " "), out)
	}
	return out.Stdout
}

// Show settles the job and returns the report on it, or on what args name.
func Show(t testing.TB, l *lab.T, job *lab.TestJob, args ...string) *Report {
	t.Helper()
	Settle(l, job)
	if len(args) == 0 {
		args = []string{job.ID}
	}
	Record(t, l, job.User, job.Dir, args...)
	return Parse(t, Jobcrash(t, l, job, append([]string{"show", "--json"}, args...)...))
}

// Parse decodes the output of show --json.
func Parse(t testing.TB, text string) *Report {
	t.Helper()
	r := &Report{Text: text}
	if err := json.Unmarshal([]byte(text), r); err != nil || strings.Contains(text, `": null`) {
		t.Fatalf("not the promised JSON (%v):\n%s", err, text)
	}
	return r
}

// NotArchived settles the job and checks that the store knows nothing of it.
func NotArchived(t testing.TB, l *lab.T, job *lab.TestJob) {
	t.Helper()
	Settle(l, job)
	if out := l.Run(job.User, job.Dir, "jobcrash", "show", "--wait=0", job.ID); out.Status != 1 || !strings.Contains(out.Stderr, "is not in the store") {
		t.Errorf("the job was archived: %+v", out)
	}
}

// Line returns the number of the line of a source file that holds mark.
func Line(t testing.TB, source, mark string) int {
	t.Helper()
	text, err := os.ReadFile(source)
	before, _, found := strings.Cut(string(text), mark)
	if !found {
		t.Fatalf("no %q in %s (%v)", mark, source, err)
	}
	return strings.Count(before, "\n") + 1
}

// Keys lists what the configured store holds.
func Keys(t testing.TB, l *lab.T) (keys []string) {
	t.Helper()
	cfg, err := config.Load(lab.ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	objects, err := s.List(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range objects {
		keys = append(keys, o.Key)
	}
	return keys
}

// Serial is a program that fills as many MiB as its argument says, and segfaults in store.
func Serial(l *lab.T) string { return l.Compile(lab.Program{Source: "../e2e/testdata/serial.c"}) }
