//go:build linux

package epilog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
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
	n := newNode(state.Config)
	n.leaveSlurm()
	governSelf()
	debug.SetMemoryLimit(collectorSoftMemory)

	defer n.meetings.Wait()
	sending, released := &outboxUpload{node: n, box: box}, ownPace.holdsNode(state.Ending.Time)
	captured, err := n.fill(box, state, sending.sendEvidence)
	released()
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
// each part, with the time at which that may be sent, and reports whether the job turned out to have failed.
func (n *node) fill(box *spool.Outbox, state *jobState, sealed func(due time.Time)) (captured bool, err error) {
	log, note := n.log.With("job", state.Ending.Job.ID), readInterim(box.Records())
	n.meetings.Go(func() { n.leaveMeeting(note) })
	err = catchPanic(func() (err error) {
		var unanswered error
		if end := &state.Ending; end.Withheld != nil {
			if unanswered = end.learnStatuses(journal.Read(box.Records()), end.decideBy(box.Records()) > review); unanswered != nil {
				log.Warn("the job's statuses are unknown", "error", unanswered)
			}
			if end.decideBy(box.Records()) < review {
				return nil
			}
		}
		for {
			if captured, err = n.gatherOnce(box, state, unanswered, sealed); !errors.Is(err, errAgain) {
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

// gatherOnce runs one worker and seals what it sends. unanswered is why the job's statuses are unknown, if they are.
func (n *node) gatherOnce(box *spool.Outbox, state *jobState, unanswered error, sealed func(due time.Time)) (captured bool, err error) {
	n.spool.Fit(state.Config, 0)
	request := newRequest(state, journal.Read(box.Records()), box.Records())
	request.Final = len(readInterim(box.Records()).Parts) > 0
	request.Failed = request.Final || state.Ending.decide(request.Journal, request.Summary) == capture
	request.WithLook = len(n.cfg.Notify.Command) > 0 && !state.Told
	if unanswered != nil {
		request.Part.Gaps = append(request.Part.Gaps, archive.Gap{
			Setting: "PrologFlags", Message: fmt.Sprintf("Slurm's exit statuses are unknown, since under RunInJob only the controller has them: %v", unanswered),
		})
	}
	state.Parts = append(state.Parts, request.Part.ID)
	if err := state.store(box.Records()); err != nil {
		return false, err
	}
	s := n.newSealer(box, request)
	gathered := ownPace.evidence()
	defer gathered()
	defer ownPace.bulk()()
	s.sealed = func() {
		sealed(s.evidenceAt)
		gathered()
	}
	var cores []*os.File
	if request.Piped, cores, err = corepipe.Collect(box.Records(), time.Duration(request.Capture.DumpTimeout)); err != nil {
		s.addGap("the cores in the spool could not be listed", err)
	}
	for _, core := range cores {
		defer core.Close()
	}
	var look lookReceiver
	tell := func() {
		if request.WithLook && !state.Told {
			f := &failure{node: n, end: state.Ending, job: request.Journal, look: look}
			f.end.Start, state.Told = request.Part.Start, true
			n.meetings.Go(f.tell)
		}
	}
	err = runWorker(context.Background(), request, credential(state.Ending, request.Journal), box.Records(), cores, func(h header, body io.Reader) (bool, error) {
		if h.Kind != kindOwnLook && h.Kind != kindLook {
			return s.receive(h, body)
		} else if !s.hasPart || s.done {
			return false, errProtocol
		} else if err := look.receive(h, body); err != nil || h.Kind == kindOwnLook {
			return true, err
		}
		tell() // it does not wait for the cores
		return true, state.store(box.Records())
	})
	// A site's own epilog may kill all the processes that the user has left.
	if errors.Is(err, errKilled) && !s.done && len(state.Parts) < maxGatherings {
		return false, errAgain
	}
	if captured, err = s.finish(err); captured {
		tell()
	}
	return captured, err
}

// newRequest begins a part that replaces all the earlier ones of the job's stay on this node.
func newRequest(state *jobState, job journal.Job, records string) *gather.Request {
	end, note := state.Ending, readInterim(records)
	part := archive.Part{
		Writer: version.Version, Start: end.Start, End: end.Time, Job: end.Job, Node: archive.Node{Name: end.Node},
		Replaces: slices.Concat(note.Parts, state.Parts),
	}
	// Readers take a node's part with another start for a new attempt.
	if len(note.Parts) > 0 {
		part.Start = note.Identity.Start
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
		Summary: observation.ReadSummary(records), Kernel: kernellog.Read(part.Start, part.End), Output: end.Output,
	}
}

func newPartID(p *archive.Part) string {
	return storekey.Span{Node: p.Node.Name, Start: p.Start, End: p.End, Interim: p.Ending != nil}.NewPartID()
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
