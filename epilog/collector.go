//go:build linux

package epilog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/capture/upload"
	"github.com/jobcrash/jobcrash/internal/linux/kernellog"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// The collector collects garbage hard beyond this.
const collectorSoftMemory = 128 << 20

// collect is the detached process: it fills the outbox and then empties it.
func collect(box *spool.Outbox) error {
	syscall.CloseOnExec(lockDescriptor)
	syscall.CloseOnExec(sealedDescriptor)
	o, held, err := takeOrder(box.Records())
	if err != nil {
		logging.New("", "").Error("job not captured", "error", err)
		return err
	}
	held.Close()
	n := newNode(o.Config)
	log := n.log.With("job", o.Ending.Job.ID)
	yieldLater(os.Getpid(), o.Ending.Time)
	debug.SetMemoryLimit(collectorSoftMemory)
	ctx := context.Background()
	uploader := sync.OnceValues(func() (*upload.Uploader, error) { return upload.New(n.cfg, n.log, &n.tally) })

	// Evidence is sent while the bulk is still being packed.
	more := make(chan struct{}, 1)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for range more {
			if u, err := uploader(); err != nil || u.Outbox(ctx, box) != nil {
				return // the last attempt, below, logs it
			}
		}
	}()
	captured, err := n.gather(box, o, func() {
		select {
		case more <- struct{}{}:
		default:
		}
	})
	err = errors.Join(err, syscall.Close(lockDescriptor))
	if !captured {
		err = errors.Join(err, box.RemoveIfDone())
	}
	err = errors.Join(err, syscall.Close(sealedDescriptor))
	close(more)
	<-sent
	if captured {
		u, sendErr := uploader()
		if sendErr == nil {
			sendErr = u.Outbox(ctx, box)
		}
		if sendErr == nil {
			log.Info("uploaded")
			// Now that the store is known to answer, see to what earlier jobs left.
			u.Wait = false
			sendErr = n.catchUp(ctx, u)
		}
		err = errors.Join(err, sendErr)
		n.keeper().Trim()
	}
	if err != nil {
		log.Error("not uploaded; the node's uploader will try again", "error", err)
		n.tally.Add(metrics.UploadFailures, 1)
		n.ensureUploader()
	}
	if captured || err != nil {
		n.publish()
	}
	return err
}

// gather fills a locked outbox from the records in it, and removes those: they hold
// the environment unredacted, so they must not wait for the store. It reports
// whether the job turned out to have failed.
func (n *node) gather(box *spool.Outbox, o *order, sealed func()) (captured bool, err error) {
	log := n.log.With("job", o.Ending.Job.ID)
	err = recovering(func() (err error) {
		for captured, err = n.fill(box, o, log, sealed); errors.Is(err, errAgain); {
			log.Warn("the worker was killed, and another is started")
			n.tally.Add(metrics.Recoveries, 1)
			captured, err = n.fill(box, o, log, sealed)
		}
		return err
	})
	if err != nil {
		log.Error("job not captured in full", "error", err)
		n.tally.Add(metrics.CaptureFailures, 1)
	}
	return captured, discard(box.Records())
}

var errAgain = errors.New("the job is to be gathered again")

// fill has the worker gather and seals what it sends.
func (n *node) fill(box *spool.Outbox, o *order, log *slog.Logger, sealed func()) (captured bool, err error) {
	n.spool.Fit(o.Config, 0)
	request := newRequest(o, journal.Read(box.Records()), observation.ReadSummary(box.Records()))
	request.Kernel = kernellog.Read(request.Part.Start, request.Part.End)
	o.Parts = append(o.Parts, request.Part.ID)
	if err := o.store(box.Records()); err != nil {
		return false, err
	}
	s := newSealer(box, request, o.Config, n.keeper(), sealed)
	workErr := runWorker(request, credential(o.Ending, request.Journal), s)
	// A site's own epilog may kill all that the user has left.
	if errors.Is(workErr, errKilled) && !s.done && len(o.Parts) < maxGatherings {
		return false, errAgain
	} else if workErr != nil {
		s.gaps = append(s.gaps, gapFor("gathering on this node stopped early", workErr))
	}
	// A worker that fails cannot say whether the ranks that were killed matter.
	if !s.hasPart && (len(s.gaps) == 0 || !request.Failed && !request.Summary.Killed) {
		return false, workErr
	}
	if err := s.sealGaps(); err != nil {
		return s.hasPart, fmt.Errorf("%w; unrecorded gaps: %v", err, s.gaps)
	}
	gaps := s.earlyGaps + len(s.gaps)
	log.Info("sealed", "part", request.Part.ID, "gaps", gaps)
	n.tally.Add(metrics.Captures, 1)
	n.tally.Add(metrics.Gaps, int64(gaps))
	return true, workErr
}

func newRequest(o *order, job journal.Job, seen observation.Summary) *gather.Request {
	end := o.Ending
	part := archive.Part{
		Writer: version.Version, Start: end.Start, End: end.Time, Job: end.Job, Node: archive.Node{Name: end.Node},
		Replaces: o.Parts,
	}
	for _, step := range job.Steps {
		if part.Start.IsZero() {
			part.Start = step.Time
		}
		if step.Alias != "" {
			part.Job.Alias = step.Alias
		}
	}
	if part.Start.IsZero() {
		part.Start = part.End
	}
	part.ID = stay(&part).NewPartID()
	return &gather.Request{
		Part: part, HetLeader: end.HetLeader, Journal: job, Capture: o.Config.Capture,
		Summary: seen, Output: end.Output, Failed: decide(end, job, seen) == capture,
	}
}

func stay(p *archive.Part) storekey.Stay {
	return storekey.Stay{Node: p.Node.Name, Start: p.Start, End: p.End}
}

// credential takes the user's groups from Slurm, since a static binary cannot
// ask a directory service.
func credential(end ending, job journal.Job) *syscall.Credential {
	c := &syscall.Credential{Uid: end.Job.UID, Gid: end.GID}
	for _, step := range job.Steps {
		if step.UID == c.Uid && len(step.Groups) > 0 {
			c.Groups = step.Groups
		}
	}
	return c
}
