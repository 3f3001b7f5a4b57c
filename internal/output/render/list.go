package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// Listed is a job in a list: an analysis.Report without its detail.
type Listed struct {
	analysis.Job
	Attempt int             `json:"attempt"`
	Verdict verdict.Verdict `json:"verdict"`
}

// NewListed keeps nothing that refers to the evidence, so that a long list stays small.
func NewListed(r *analysis.Report, attempt int) Listed {
	l := Listed{Job: r.Job, Attempt: attempt, Verdict: r.Verdict}
	l.Verdict.Fact, l.Verdict.Launch, l.Verdict.Origins, l.Verdict.Waits = nil, nil, nil, nil
	return l
}

func minute(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// List writes a job a line.
func List(w io.Writer, jobs []Listed) {
	t := table(w)
	defer t.Flush()
	printf(t, "JOB\tUSER\tNAME\tENDED\tKIND\tCAUSE")
	for _, j := range jobs {
		id := JobID(j.Job)
		if j.Attempt > 1 {
			id += fmt.Sprintf(" (attempt %d)", j.Attempt)
		}
		cause := phrase.Shorten(j.Verdict.Summary, 120)
		if j.Verdict.Deadlock {
			cause = "(deadlock) " + cause
		}
		ended := minute(j.End)
		if j.Running {
			ended = "running"
		}
		if j.Verdict.Provisional {
			cause = "(provisional) " + cause
		}
		printf(t, "%s\t%s\t%s\t%s\t%s\t%s", id, j.User, phrase.Shorten(j.Name, 24), ended, j.Verdict.Kind, cause)
	}
}

// Group is the jobs that failed with one signature.
type Group struct {
	Signature string         `json:"signature"`
	Count     int            `json:"count"`
	Summary   string         `json:"summary"` // of the latest
	First     time.Time      `json:"first"`
	Last      time.Time      `json:"last"`
	Jobs      []string       `json:"jobs"`
	Hosts     map[string]int `json:"hosts"` // in how many of the jobs each was an origin
	// Provisional lists those of Jobs whose verdict is provisional.
	Provisional []string `json:"provisional"`
}

// GroupBySignature takes jobs latest first, and returns the most frequent group first.
func GroupBySignature(jobs []Listed) []*Group {
	groups, bySignature := []*Group{}, map[string]*Group{}
	for _, j := range jobs {
		g := bySignature[j.Verdict.Signature]
		if g == nil {
			g = &Group{Signature: j.Verdict.Signature, Summary: j.Verdict.Summary, Last: j.End, Hosts: map[string]int{}, Provisional: []string{}}
			bySignature[g.Signature], groups = g, append(groups, g)
		}
		g.Count, g.First, g.Jobs = g.Count+1, j.End, append(g.Jobs, JobID(j.Job))
		if j.Verdict.Provisional {
			g.Provisional = append(g.Provisional, JobID(j.Job))
		}
		for _, host := range j.Verdict.Hosts {
			g.Hosts[host]++
		}
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

// Groups writes a paragraph for each group.
func Groups(w io.Writer, groups []*Group) {
	for _, g := range groups {
		seen := "seen once"
		if g.Count > 1 {
			seen = fmt.Sprintf("seen %d times%s", g.Count, g.describeHosts())
		}
		printf(w, "%s  %s, last at %s (%s)\n  %s", g.Signature, seen, minute(g.Last), phrase.FewOf(g.Jobs), g.Summary)
		if len(g.Provisional) > 0 {
			printf(w, "  (provisional for %s)", phrase.FewOf(g.Provisional))
		}
	}
}

func (g *Group) describeHosts() string {
	var always []string
	most := ""
	for host, count := range g.Hosts {
		if count == g.Count {
			always = append(always, host)
		}
		if count > g.Hosts[most] || count == g.Hosts[most] && host < most {
			most = host
		}
	}
	slices.Sort(always)
	switch {
	case len(g.Hosts) == 0:
		return ""
	case always != nil:
		return ", always on " + phrase.FewOf(always)
	case 2*g.Hosts[most] > g.Count:
		return fmt.Sprintf(", %d of them on %s", g.Hosts[most], most)
	}
	return fmt.Sprintf(", on %d nodes", len(g.Hosts))
}
