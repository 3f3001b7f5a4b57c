// Package arrival waits for a job that is on its way to the store. Nodes announce nothing,
// so that a healthy job costs no request; it is Slurm that tells whether a job has just ended.
package arrival

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

const (
	// DefaultLimit is how long a verb waits unasked.
	DefaultLimit = 20 * time.Second
	// recent is how long after a job's end its reports count as being on their way.
	recent = time.Minute
	// moment is the time for Slurm to learn that a script has ended, and for a failure that Slurm did not see to reach the store.
	moment = time.Second
	// slurmTimeout bounds a question to the controller, without whose answer a verb still works.
	slurmTimeout = 2 * time.Second
	// clockSkew is allowed between a node and the controller.
	clockSkew = 5 * time.Second
)

// Wait is the wait for one job.
type Wait struct {
	Name  slurm.JobName
	Open  func() (*jobdata.Job, error)
	Limit time.Duration
	// Insist waits for whatever is absent, however long ago the job ended, and whether or not it failed.
	Insist bool
	// Lacks, if set, reports whether more of a job than its verdict is needed, and may yet come.
	Lacks func(*jobdata.Job) bool
	// Ask, if set, returns Slurm's records of the job.
	Ask func() []slurm.JobRecord
	// Ignored are the kinds of failure that nodes do not keep.
	Ignored []string
	// Say, if set, tells the user of the wait.
	Say func(format string, args ...any)

	began, asked time.Time
	completing   time.Time // when Slurm last said so
	records      []slurm.JobRecord
}

// Job returns the job as it is when nothing more is due, or the time is up.
func (w *Wait) Job(ctx context.Context) (*jobdata.Job, error) {
	if w.began = time.Now(); w.Say == nil {
		w.Say = func(string, ...any) {}
	}
	for now, said := w.began, false; ; now = time.Now() {
		w.follow(now)
		opened := time.Now()
		job, err := w.Open()
		if err != nil && !errors.Is(err, catalog.ErrNoJob) {
			return nil, err
		}
		until, due := w.expect(job, now)
		if timeUp := now.Sub(w.began) >= w.Limit; timeUp || !now.Before(until) {
			if job == nil {
				err = w.explain(err, due)
			} else if due && !w.Insist {
				w.Say("more of job %s is still being collected; --wait=5m waits longer", w.Name)
			}
			return job, err
		}
		if job != nil {
			job.Close()
		}
		if due && !said {
			said = true
			w.Say("job %s has ended and is being collected; waiting for up to %s", w.Name, w.Limit)
		}
		// The store is asked less and less often, and a large job is read for half of the time at most.
		pause := max(50*time.Millisecond, min(now.Sub(w.began)/10, 3*time.Second), time.Since(opened))
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(min(pause, w.Limit-time.Since(w.began))):
		}
	}
}

// follow asks Slurm at first, and again while the answer is about to change.
func (w *Wait) follow(now time.Time) {
	inState := func(state string) bool {
		return slices.ContainsFunc(w.records, func(r slurm.JobRecord) bool { return r.State() == state })
	}
	changing := inState(slurm.Completing) || inState(slurm.Running) && w.asked.Equal(w.began)
	if w.Ask != nil && (w.asked.IsZero() || changing && !w.Insist && now.Sub(w.asked) >= moment) {
		if w.asked, w.records = now, w.Ask(); inState(slurm.Completing) {
			w.completing = now
		}
	}
}

// expect returns until when more of a job may come, and whether that is more than a chance. job is nil if none has.
func (w *Wait) expect(job *jobdata.Job, now time.Time) (until time.Time, due bool) {
	var stored time.Time
	if job != nil {
		for _, p := range job.Parts {
			stored = later(stored, p.End)
		}
		if now.Sub(stored).Abs() < recent && !job.Running() && w.isPartial(job) {
			until, due = stored.Add(recent), true
		}
	}
	for _, r := range w.records {
		start, end := r.Times()
		switch sure := w.isDue(r) || job != nil && job.Running(); {
		case job != nil && !job.Running() && !start.After(stored.Add(clockSkew)): // the store has this attempt
		case r.State() == slurm.Running && job == nil:
			until = later(until, w.began.Add(moment))
		case !r.HasEnded():
		case r.State() == slurm.Completing && now.Sub(end) >= recent: // a process that cannot be killed keeps it so for hours
		case r.State() == slurm.Completing: // a cancelled job looks like one that succeeded, but may stay so for long
			until, due = later(until, end.Add(recent)), due || sure || w.asked.After(w.began)
		case sure:
			until, due = later(until, end.Add(recent)), true
		default: // Slurm's times are whole seconds
			until = later(until, later(end.Add(time.Second), w.completing).Add(moment))
		}
	}
	due = due && now.Before(until)
	if w.Insist && (job == nil || w.isPartial(job)) {
		until = now.Add(recent)
	}
	return until, due
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// isPartial judges only a job that may lack a node, since that takes long for a large one.
func (w *Wait) isPartial(job *jobdata.Job) bool {
	mayLackNode := len(job.MissingNodes()) > 0 || strings.Contains(job.Parts[0].Job.Alias, "+")
	return job.AwaitsFinalParts() || w.Lacks != nil && w.Lacks(job) || mayLackNode && analysis.Judge(job).Verdict.Provisional
}

// isDue reports whether Slurm knows of a failure of a kind that the nodes keep.
func (w *Wait) isDue(r slurm.JobRecord) bool {
	kind := kinds.Exit
	switch r.State() {
	case slurm.Completed:
		return false
	case slurm.Completing:
		return r["ExitCode"] != "0:0"
	case "CANCELLED":
		kind = kinds.Cancelled
	case "TIMEOUT":
		kind = kinds.Timeout
	case "PREEMPTED":
		kind = kinds.Preemption
	}
	return !slices.Contains(w.Ignored, kind)
}

// explain puts what Slurm says of an absent job in the place of all that may have become of it.
func (w *Wait) explain(absent error, due bool) error {
	all := func(state string) bool {
		return len(w.records) > 0 && !slices.ContainsFunc(w.records, func(r slurm.JobRecord) bool { return r.State() != state })
	}
	var why string
	switch {
	case w.Insist: // Slurm's word is old by now
		return absent
	case due:
		why = "it has just ended, and its nodes may still be collecting it, unless it opted out; try again, or add --wait=5m"
	case all(slurm.Completing):
		why = "Slurm is still ending it, and a node reports only when its epilog runs; try again, or add --wait=5m"
	case all(slurm.Completed):
		why = "Slurm says that it succeeded, and no node has reported a failure"
	case all(slurm.Running):
		why = "it is running, and no node has reported a failure"
	default:
		return absent
	}
	return fmt.Errorf("job %s is not in the store: %s", w.Name, why)
}

// AskSlurm returns Slurm's records of a job, but for those that are not recorded or are another user's to read.
func AskSlurm(ctx context.Context, cfg *config.Config, name slurm.JobName, only *uint32) []slurm.JobRecord {
	if !slurm.IsAtHand() || config.IsOff(cfg.Path) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, slurmTimeout)
	defer cancel()
	records, _ := slurm.ShowJob(ctx, name.String()) // it forgets a job some minutes after its end
	return slices.DeleteFunc(records, func(r slurm.JobRecord) bool {
		user, uid := r.Owner()
		return int(uid) != os.Getuid() && os.Getuid() != 0 || only != nil && *only != uid || !cfg.Jobs.Include(r["Partition"], r["Account"], user, uid)
	})
}

// LacksBulk is the Lacks of a verb that reads cores and binaries.
func LacksBulk(job *jobdata.Job) bool { return slices.ContainsFunc(job.Items(), job.Pending) }
