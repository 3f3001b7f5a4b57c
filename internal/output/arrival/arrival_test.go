package arrival

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// Times are in seconds from the start of the verb, by a clock that only the test moves.
type (
	// report is a node's part of a job of two nodes.
	report struct {
		node           int
		ended, arrives float64
		interim        bool
	}
	// word is what Slurm says from some time on.
	word struct {
		from, ended float64
		state, exit string
	}
)

func both(ended, arrives float64) []report {
	return []report{{0, ended, arrives, false}, {1, ended, arrives, false}}
}

func TestWait(t *testing.T) {
	const collected, never = "is being collected", 1e6
	failed := []word{{0, 0, "FAILED", "1:0"}}
	for name, c := range map[string]struct {
		wait    Wait
		slurm   []word
		reports []report

		took  float64 // to within a fifth
		nodes int     // that have reported the latest end
		says  string  // while it waits, or as its error
	}{
		"a mistyped id":          {says: "no node's report"},
		"a success":              {slurm: []word{{0, -5, "COMPLETED", "0:0"}}, says: "it succeeded"},
		"a success just now":     {slurm: []word{{0, 0, "COMPLETING", "0:0"}, {0.1, 0, "COMPLETED", "0:0"}}, took: 2, says: "it succeeded"},
		"a running job":          {slurm: []word{{0, never, "RUNNING", "0:0"}}, took: 1, says: "it is running"},
		"a job that waits":       {slurm: []word{{0, never, "PENDING", "0:0"}}, says: "no node's report"},
		"an old failure":         {slurm: []word{{0, -100, "FAILED", "1:0"}}, says: "no node's report"},
		"an end that is stuck":   {slurm: []word{{0, -100, "COMPLETING", "1:0"}}, says: "still ending it"},
		"a stored job":           {slurm: failed, reports: both(0, 0), nodes: 2},
		"a failure":              {slurm: failed, reports: both(0, 8), took: 8, nodes: 2, says: collected},
		"a failure without end":  {slurm: failed, took: 20, says: "may still be collecting"},
		"an ignored kind":        {wait: Wait{Ignored: []string{"exit"}}, slurm: failed, took: 2, says: "no node's report"},
		"a crash in a success":   {slurm: []word{{0, 0, "COMPLETED", "0:0"}}, reports: both(0, 1), took: 1, nodes: 2},
		"one node, but no Slurm": {reports: []report{{0, 0, 0, false}, {1, 0, 5, false}}, took: 5, nodes: 2, says: collected},
		"a node that is dead":    {reports: both(0, 0)[:1], took: 20, nodes: 1, says: "still being collected"},
		"one that is long dead":  {reports: both(-100, 0)[:1], nodes: 1},
		"a later attempt":        {slurm: failed, reports: append(both(-300, 0), both(0, 4)...), took: 4, nodes: 2, says: collected},
		"on request":             {wait: Wait{Insist: true}, reports: both(9, 10), took: 10, nodes: 2},
		"an end that Slurm has yet to see": {
			slurm: []word{{0, never, "RUNNING", "0:0"}, {0.2, 0, "COMPLETING", "1:0"}}, reports: both(0, 6), took: 6, nodes: 2, says: collected,
		},
		"a slow cancellation": {
			slurm: []word{{0, 0, "COMPLETING", "0:0"}, {9, 0, "CANCELLED", "0:9"}}, reports: both(9, 12), took: 12, nodes: 2, says: collected,
		},
		"a stuck job": {slurm: []word{{0, never, "RUNNING", "0:0"}}, reports: []report{{0, -1, 0, true}}, nodes: 1},
		"a stuck job that is cancelled": {
			slurm: []word{{0, 0, "COMPLETING", "0:0"}}, reports: append([]report{{0, -200, 0, true}}, both(0, 3)...), took: 3, nodes: 2, says: collected,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began, said, asked, w := time.Now(), "", 0, c.wait
				at := func(seconds float64) time.Time { return began.Add(time.Duration(seconds * float64(time.Second))) }
				w.Limit, w.Say = DefaultLimit, func(format string, args ...any) { said += fmt.Sprintf(format, args...) }
				w.Open = func() (*jobdata.Job, error) { return stored(c.reports, at) }
				w.Ask = func() (records []slurm.JobRecord) {
					asked++
					for _, s := range c.slurm {
						if !time.Now().Before(at(s.from)) {
							records = []slurm.JobRecord{{
								"JobState": s.state, "ExitCode": s.exit, "NodeList": "n1", "StartTime": fmt.Sprint(at(-150).Unix()), "EndTime": fmt.Sprint(at(s.ended).Unix()),
							}}
						}
					}
					return records
				}
				job, err := w.Job(t.Context())
				took, nodes := time.Since(began).Seconds(), 0
				if err != nil {
					said += err.Error()
				} else {
					nodes = len(job.Parts)
				}
				if took < c.took || took > 1.2*c.took || nodes != c.nodes || !strings.Contains(said, c.says) || c.says == "" && said != "" {
					t.Errorf("after %.2f s, it has %d parts and has said %q", took, nodes, said)
				}
				if float64(asked) > took+1 || c.took <= 2 && strings.Contains(said, collected) {
					t.Errorf("it asked Slurm %d times in %.2f s, and said %q", asked, took, said)
				}
			})
		})
	}
}

// stored returns the reports that have arrived, of the latest end among them.
func stored(reports []report, at func(float64) time.Time) (*jobdata.Job, error) {
	var parts [][]byte
	var end time.Time
	for _, r := range reports {
		if time.Now().Before(at(r.arrives)) {
			continue
		} else if at(r.ended).After(end) {
			parts, end = nil, at(r.ended)
		}
		p := madeup.Job{ID: 7, Nodes: 2, PerNode: 1, Rank: madeup.Except(nil), Running: r.interim}.Part(r.node)
		p.End, p.Job.Status = end, 1<<8
		p.ID = storekey.Span{Node: p.Node.Name, Start: end, End: end, Interim: r.interim}.NewPartID()
		var data bytes.Buffer
		w := archive.NewWriter(&data)
		if err := errors.Join(w.WritePart(p), w.Close()); err != nil {
			return nil, err
		}
		parts = append(parts, data.Bytes())
	}
	if parts == nil {
		return nil, catalog.ErrNoJob
	}
	return jobdata.FromParts("7", parts)
}
