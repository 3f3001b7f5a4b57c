//go:build linux

package epilog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// hearing is what a worker is given to judge a whole job.
type hearing struct {
	Name   string
	Node   string   // that judges, as its part's id has it
	Parts  [][]byte // an archive for each node
	Ignore []string
	// These are set while the job runs. A look from before Since is of an earlier moment.
	Since    time.Time
	Interval time.Duration
}

// judgement is the worker's answer, and so the user's to forge.
type judgement struct {
	Stuck, Deadlock, Provisional bool
	Summary                      string
	Step                         string          // of the ranks that it is about
	RanksHere                    []int           // the pids of those that live on this node
	JSON                         json.RawMessage // for the site's command

	nodes int // that took part
}

func runJudge(ctx context.Context, user *syscall.Credential, h hearing) (found judgement, err error) {
	if err := ask(ctx, user, "judge", h, &found); err != nil {
		return judgement{}, fmt.Errorf("judging the job: %w", err)
	}
	return found, nil
}

// judge is the worker process.
func judge(in io.Reader, out io.Writer) error {
	var h hearing
	if err := json.NewDecoder(in).Decode(&h); err != nil {
		return err
	}
	job, err := jobdata.FromParts(h.Name, h.Parts)
	if err != nil {
		return err
	}
	agree := h.Since.IsZero() || keepOneMoment(job.Parts, h.Since, h.Interval)
	r := analysis.Judge(job)
	v := r.Verdict
	found := judgement{
		Stuck: agree && v.Stuck() && !slices.Contains(h.Ignore, v.Kind), Deadlock: v.Deadlock, Provisional: v.Provisional, Summary: v.Summary,
	}
	for _, k := range cmp.Or(v.Launch, new(launch.Launch)).Ranks {
		if span, _ := storekey.ParsePartID(k.Node.ID); span.Node == storekey.Clean(h.Node) && k.How == launch.Running {
			found.Step, found.RanksHere = k.Step, append(found.RanksHere, k.PID)
		}
	}
	if found.JSON, err = json.Marshal(map[string]any{"schema": r.Schema, "job": r.Job, "verdict": v}); err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(found)
}

// keepOneMoment leaves in looks from different times only the waits that held at the same time. Otherwise
// two ranks that take turns at waiting for each other would seem deadlocked. It reports false if a
// rank has ended since that time, since it may have sent something first.
func keepOneMoment(looks []*archive.Part, since time.Time, interval time.Duration) bool {
	moment := time.Now()
	for _, p := range looks {
		if !p.End.Before(since) && p.End.Before(moment) {
			moment = p.End
		}
	}
	for _, p := range looks {
		for i := range p.Processes {
			process := &p.Processes[i]
			if process.Exit != nil && process.Rank != nil && process.Exit.Time.After(moment) {
				return false
			}
			for j := range process.Snapshots {
				// The margin is for the nodes' clocks, and for messages that were on their way.
				s := &process.Snapshots[j]
				if s.Live && (p.End.Before(since) || s.StillSince.IsZero() || s.StillSince.After(moment.Add(-interval/2))) {
					s.StillSince, s.Moving = time.Time{}, true
				}
			}
		}
	}
	return true
}

// line is what the job's output is told.
func (j judgement) line(name string) string {
	state := "stuck"
	if j.Deadlock {
		state = "deadlocked"
	}
	return fmt.Sprintf("jobcrash: this job is %s: %s. To see why, run: jobcrash show %s\n", state, render.Line(phrase.Shorten(j.Summary, 400)), name)
}
