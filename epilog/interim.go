//go:build linux

package epilog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
)

// The reasons for which the recorder runs the interim stage.
const (
	ReasonFailed = "failed" // something has failed, which may be harmless
	ReasonStill  = "still"  // some rank has not moved since the look before
)

const (
	// maxInterimParts bounds what a script that fails again and again stores before it ends.
	maxInterimParts = 16
	// interimTimeout bounds one run of the stage.
	interimTimeout = 10 * time.Minute
)

var errEnded = errors.New("the job has ended")

// interim is one run of the stage that stores evidence while a job goes on.
type interim struct {
	*node
	records string
	dir     os.FileInfo // of the records, which a requeued job makes anew
	job     journal.Job
	note    interimNote
	began   time.Time
}

func runInterim(configPath, records, reason string) error {
	cfg, err := config.Load(configPath)
	if err != nil || config.IsOff(configPath) {
		return err
	}
	if _, _ = syscall.Setsid(); isSessionLeader() { // a group's leader cannot leave its session
		besideJob.set(os.Getpid())
	}
	debug.SetMemoryLimit(collectorSoftMemory)
	r := &interim{node: newNode(cfg), records: records, began: time.Now()}
	if r.dir, err = os.Stat(records); err != nil {
		return nil // the job has ended
	}
	ctx, cancel := context.WithTimeout(context.Background(), interimTimeout)
	defer cancel()
	go func() {
		for !r.hasEnded() {
			time.Sleep(200 * time.Millisecond)
		}
		cancel()
	}()
	if err = catchPanic(func() error { return r.run(ctx, reason) }); r.hasEnded() {
		// The collector may have come before the look did.
		r.leaveMeeting(r.note)
		return nil
	} else if err != nil {
		r.log.Warn("the running job was not examined in full", "job", r.note.Identity.Job.ID, "reason", reason, "error", err)
	}
	return err
}

func (r *interim) hasEnded() bool {
	now, err := os.Stat(r.records)
	return err != nil || !os.SameFile(now, r.dir) || awaitsClaim(r.records)
}

func (r *interim) run(ctx context.Context, reason string) error {
	if err := os.Mkdir(interimDir(r.records), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	lock, err := os.Open(interimDir(r.records))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	if r.job, r.note = journal.Read(r.records), readInterim(r.records); r.note.Identity.Job.ID == 0 {
		if r.note.Identity, err = r.identify(ctx, r.job); err != nil {
			return err
		} else if err := r.saveNote(); err != nil {
			return err
		}
	}
	if job := r.note.Identity.Job; optedOut(r.job) || !r.cfg.Jobs.Include(job.Partition, job.Account, job.User, job.UID) {
		return nil
	}
	switch reason {
	case ReasonFailed:
		return r.examineFailure(ctx)
	case ReasonStill:
		return r.examineStillness(ctx)
	}
	return errors.New("there is no such reason")
}

// saveNote fails if the epilog may have read the note before this. The hook saves its state before it reads
// anything, and this looks for that state afterwards, so at least one of the two sees the other.
func (r *interim) saveNote() error {
	if r.hasEnded() {
		return errEnded
	} else if err := r.note.save(r.records); err != nil {
		return err
	} else if r.hasEnded() {
		return errEnded
	}
	return nil
}

func (r *interim) examineFailure(ctx context.Context) error {
	if len(r.note.Parts) >= maxInterimParts {
		return nil
	}
	look, err := r.gather(ctx, gather.IfFailed)
	// The ranks that wait for this failure may all be on other nodes.
	if look != nil && !r.note.Told && r.nodeCount() != 1 {
		_, postErr := r.post(ctx, look)
		err = errors.Join(err, postErr)
	}
	return err
}

func (r *interim) nodeCount() int { return r.note.Identity.nodeCount(r.job) }

func (r *interim) user() *syscall.Credential { return credential(r.note.Identity, r.job) }

// gather runs a worker, and uploads the part that it may send. It returns the node's look, if the worker sent one.
func (r *interim) gather(ctx context.Context, what gather.Interim) (look []byte, err error) {
	state := &jobState{Ending: r.note.Identity, Config: r.cfg}
	state.Ending.Time = time.Now()
	if what == gather.LookOnly {
		state.Ending.Time = r.began // when the recorder looked
	}
	request := newRequest(state, r.job, r.records)
	request.Interim, request.WithLook, request.Capture.Notice, request.Capture.StacksOnly = what, true, false, true
	request.Summary.Gaps = slices.DeleteFunc(request.Summary.Gaps, func(g observation.Gap) bool { return g.Message == observation.RecorderDied })
	request.Failed = state.Ending.decide(r.job, request.Summary) == capture || what == gather.Stuck
	request.Part.Ending = &archive.Ending{Reason: archive.EndingNone, Time: request.Part.End}
	request.Part.ID = newPartID(&request.Part)

	var s *sealer
	var filling io.Closer
	var met lookReceiver
	err = runWorker(ctx, request, r.user(), r.records, nil, func(h header, body io.Reader) (_ bool, err error) {
		switch {
		case h.Kind == kindLook || h.Kind == kindDone:
			return true, met.receive(h, body)
		case h.Kind != archive.KindPart || s != nil || what == gather.LookOnly:
			return false, errProtocol
		}
		r.note.Parts = append(r.note.Parts, request.Part.ID)
		if err := r.saveNote(); err != nil {
			return false, err
		}
		box, lock, err := r.spool.NewOutbox(request.Part.Job.ID, request.Part.End)
		if err != nil {
			return false, err
		}
		s, filling = r.newSealer(box, request), lock
		return s.receive(h, body)
	})
	if s != nil {
		filling.Close()
		r.upload(s)
	}
	return met.shared, err
}

// upload goes on if the job ends, and leaves what it cannot send to the node's uploader.
func (r *interim) upload(s *sealer) {
	if s.hasPart {
		r.log.Info("stored evidence of a running job", "job", s.job.ID, "part", s.request.Part.ID)
		r.counters.Add(metrics.InterimParts, 1)
	}
	u, err := r.newUploader()
	if err == nil {
		err = u.Outbox(context.Background(), s.box)
	}
	if err != nil {
		r.log.Warn("the evidence of a running job waits for the store", "job", s.job.ID, "error", err)
		r.counters.Add(metrics.UploadFailures, 1)
		r.ensureUploader()
	}
	r.publish()
}
