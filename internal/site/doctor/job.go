package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/output/arrival"
	"github.com/jobcrash/jobcrash/internal/storage/catalog"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// Job is a job that crashes on purpose.
type Job struct {
	// User submits it; only root can name another.
	User string
	// SbatchArgs follow doctor's own, and so override them.
	SbatchArgs []string
	// Wait bounds its way through the queue and to the store.
	Wait time.Duration
}

const (
	// uploadGrace is how long after its end a small job should be in the store.
	uploadGrace = time.Minute
	// clockSlack keeps an earlier job with the same id from passing for this one.
	clockSlack = 5 * time.Minute
)

func (j *Job) check(ctx context.Context, n *node) Result {
	if config.IsOff(n.configPath) {
		return say(Fail, "no job was submitted, since jobcrash is switched off").fix("rm %s", config.OffFile(n.configPath))
	}
	c, err := n.catalog()
	if err != nil {
		return say(Fail, "no job was submitted, since it could not be followed: %v", err).fix("mend the checks above")
	}
	began := time.Now()
	job, err := submit(ctx, n.cluster(), j.User, j.SbatchArgs)
	if err != nil {
		return say(Fail, "cannot submit a job: %v", err).fix("choose --user and --partition, or give sbatch's arguments after --")
	}
	if r, arrived := j.await(ctx, n, c, job, began); !arrived {
		return r
	}
	c.Cluster, c.UID = job.Cluster, &job.UID
	// The node uploads the core after the part, so it may not be there yet.
	w := arrival.Wait{Name: slurm.JobName{Base: job.ID}, Limit: min(uploadGrace, time.Until(began.Add(j.Wait))), Insist: true, Lacks: arrival.LacksBulk}
	w.Open = func() (*jobdata.Job, error) {
		captured, _, err := c.Open(ctx, w.Name, 0)
		return captured, err
	}
	captured, err := w.Job(ctx)
	if err != nil {
		return say(Fail, "job %d crashed and is in the store, but cannot be read from here: %v", job.ID, err).fix("%s", n.letUsersRead())
	}
	defer captured.Close()
	r := checkCapture(analysis.Judge(captured))
	if r.Status == Fail {
		return r
	}
	return j.checkReader(ctx, n, r, job.ID)
}

func (j *Job) await(ctx context.Context, n *node, c *catalog.Catalog, job storekey.Job, began time.Time) (Result, bool) {
	deadline, state, ended := began.Add(j.Wait), "", false
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, 5*time.Second) {
		arrived, err := hasPart(ctx, c, job, began)
		if arrived {
			return Result{}, true
		}
		if !ended {
			if state, ended = jobState(ctx, job.ID); ended && time.Until(deadline) > uploadGrace {
				deadline = time.Now().Add(uploadGrace)
			}
		}
		switch {
		case time.Now().Before(deadline) && ctx.Err() == nil:
			select {
			case <-ctx.Done():
			case <-time.After(min(pause, time.Until(deadline))):
			}
			continue
		case !ended:
			return say(Fail, "job %d was still %s after %v; %s", job.ID, state, time.Since(began).Round(time.Second), cancel(ctx, job.ID)).
				fix("choose a --partition with a free node, or a longer --wait"), false
		case err != nil:
			return say(Fail, "job %d ended, but the store cannot be searched: %v", job.ID, err).fix("mend the checks above"), false
		}
		advice := "run jobcrash doctor as root on that node, and read its log and slurmd's; after a change of Epilog, run scontrol reconfigure"
		if chosen := selection(n.config.Jobs); chosen != "" {
			advice = "submit a job that is chosen by " + chosen + "; if this was one, " + advice
		}
		return say(Fail, "job %d ended (%s), but did not reach the store", job.ID, state).fix("%s", advice), false
	}
}

// hasPart needs only the right to list.
func hasPart(ctx context.Context, c *catalog.Catalog, job storekey.Job, since time.Time) (bool, error) {
	objects, err := c.Store.List(ctx, job.Prefix())
	return slices.ContainsFunc(objects, func(o store.Object) bool {
		_, item, ok := storekey.ParseKey(o.Key)
		span, isPart := storekey.ParsePartID(item.Name())
		return ok && isPart && span.End.After(since.Add(-clockSlack))
	}), err
}

func checkCapture(r *analysis.Report) Result {
	job := fmt.Sprintf("job %d on %s", r.Job.ID, r.Job.Nodes)
	next := fmt.Sprintf("see jobcrash show %d, and run jobcrash doctor as root on %s", r.Job.ID, r.Job.Nodes)
	frames, core := 0, "no core"
	for _, rank := range r.Ranks {
		if frames = max(frames, len(rank.Stack.Frames)); rank.Entry().Core {
			core = "a core"
		}
	}
	var gaps strings.Builder
	for _, gap := range r.Gaps {
		gaps.WriteString("\n" + gap.Message)
	}
	switch {
	case r.Verdict.Signal != "SIGSEGV":
		return say(Fail, "%s is in the store, but not as a crash: %s%s", job, r.Verdict.Summary, &gaps).fix("%s", next)
	case frames == 0:
		return say(Fail, "%s is in the store, but has no stack%s", job, &gaps).fix("%s", next)
	case gaps.Len() > 0:
		return say(Warn, "%s is in the store with a stack and %s, but has gaps:%s", job, core, &gaps).fix("%s", next)
	}
	return say(Pass, "%s crashed, and is in the store with a stack and %s", job, core)
}
