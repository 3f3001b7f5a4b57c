//go:build linux

package epilog

import (
	"errors"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/linux/kernellog"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
)

// The collector collects garbage hard beyond this.
const collectorSoftMemory = 128 << 20

// collect is the detached process: it fills the outbox and then empties it.
func collect(box *spool.Outbox) error {
	syscall.CloseOnExec(lockDescriptor)
	syscall.CloseOnExec(sealedDescriptor)
	state, held, err := takeState(box.Records())
	if err != nil {
		logging.New("", "").Error("job not captured", "error", err)
		return err
	}
	held.Close()
	lowerPriorityLater(os.Getpid(), state.Ending.Time)
	debug.SetMemoryLimit(collectorSoftMemory)

	n := newNode(state.Config)
	sending := n.startUpload(box)
	captured, err := n.fill(box, state, sending.wake)
	err = errors.Join(err, syscall.Close(lockDescriptor))
	if !captured {
		err = errors.Join(err, box.RemoveIfDone())
	}
	return sending.finish(state.Ending.Job.ID, captured, errors.Join(err, syscall.Close(sealedDescriptor)))
}

// maxGatherings keeps a job whose gathering brings the node down from doing so for ever.
const maxGatherings = 3

var errAgain = errors.New("the job is to be gathered again")

// fill gathers the records in a locked outbox, and then removes them: they hold the
// environment unredacted, so they must not wait for the store. It calls sealed after
// each part, and reports whether the job turned out to have failed.
func (n *node) fill(box *spool.Outbox, state *jobState, sealed func()) (captured bool, err error) {
	log := n.log.With("job", state.Ending.Job.ID)
	err = catchPanic(func() (err error) {
		for {
			if captured, err = n.gatherOnce(box, state, sealed); !errors.Is(err, errAgain) {
				return err
			}
			log.Warn("the worker was killed, and another is started")
			n.counters.Add(metrics.Recoveries, 1)
		}
	})
	if err != nil {
		log.Error("job not captured in full", "error", err)
		n.counters.Add(metrics.CaptureFailures, 1)
	}
	return captured, discard(box.Records())
}

// gatherOnce runs one worker and seals what it sends.
func (n *node) gatherOnce(box *spool.Outbox, state *jobState, sealed func()) (captured bool, err error) {
	n.spool.Fit(state.Config, 0)
	request := newRequest(state, journal.Read(box.Records()), observation.ReadSummary(box.Records()))
	state.Parts = append(state.Parts, request.Part.ID)
	if err := state.store(box.Records()); err != nil {
		return false, err
	}
	s := n.newSealer(box, request, sealed)
	err = runWorker(request, credential(state.Ending, request.Journal), s)
	// A site's own epilog may kill all the processes that the user has left.
	if errors.Is(err, errKilled) && !s.done && len(state.Parts) < maxGatherings {
		return false, errAgain
	}
	return s.finish(err)
}

func newRequest(state *jobState, job journal.Job, seen observation.Summary) *gather.Request {
	end := state.Ending
	part := archive.Part{
		Writer: version.Version, Start: end.Start, End: end.Time, Job: end.Job, Node: archive.Node{Name: end.Node},
		Replaces: state.Parts,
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
	part.ID = newPartID(&part)
	return &gather.Request{
		Part: part, HetLeader: end.HetLeader, Journal: job, Capture: state.Config.Capture,
		Summary: seen, Kernel: kernellog.Read(part.Start, part.End), Output: end.Output, Failed: end.decide(job, seen) == capture,
	}
}

func newPartID(p *archive.Part) string {
	return storekey.Span{Node: p.Node.Name, Start: p.Start, End: p.End}.NewPartID()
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
