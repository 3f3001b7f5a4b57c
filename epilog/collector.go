//go:build linux

package epilog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/gather"
	"github.com/jobcrash/jobcrash/internal/journal"
	"github.com/jobcrash/jobcrash/internal/kernellog"
	"github.com/jobcrash/jobcrash/internal/layout"
	"github.com/jobcrash/jobcrash/internal/logging"
	"github.com/jobcrash/jobcrash/internal/recording"
	"github.com/jobcrash/jobcrash/internal/spool"
	"github.com/jobcrash/jobcrash/internal/upload"
	"github.com/jobcrash/jobcrash/internal/version"
)

// The collector collects garbage hard beyond this.
const collectorSoftMemory = 128 << 20

// collect is the detached process: it fills the outbox and then empties it.
func collect(box *spool.Outbox) error {
	syscall.CloseOnExec(lockDescriptor)
	syscall.CloseOnExec(sealedDescriptor)
	o, err := loadOrder(box)
	if err != nil {
		logging.New("", "").Error("job not captured", "error", err)
		return err
	}
	log := logging.New(o.Config.LogFile, o.Config.LogFormat).With("job", o.Ending.Job.ID)
	yieldLater(os.Getpid(), o.Ending.Time)
	debug.SetMemoryLimit(collectorSoftMemory)

	// Evidence is sent while the bulk is still being packed.
	more := make(chan struct{}, 1)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for range more {
			if send(o.Config, log, func(u *upload.Uploader) error { return u.Outbox(context.Background(), box) }) != nil {
				return // the last attempt, below, logs it
			}
		}
	}()
	var captured bool
	err = recovering(func() (err error) {
		captured, err = fill(box, o, log, func() {
			select {
			case more <- struct{}{}:
			default:
			}
		})
		return err
	})
	if err != nil {
		log.Error("job not captured in full", "error", err)
	}
	// The records hold the environment unredacted, so they must not wait for the store.
	err = errors.Join(os.RemoveAll(box.Records()), syscall.Close(lockDescriptor))
	if !captured {
		err = errors.Join(err, box.RemoveIfDone())
	}
	err = errors.Join(err, syscall.Close(sealedDescriptor))
	close(more)
	<-sent
	if captured {
		err = errors.Join(err, sendAll(o.Config, box, log))
	}
	if err != nil {
		log.Error("not uploaded; 'jobcrash upload' will try again", "error", err)
	}
	return err
}

// sendAll sends the rest of box and, now that the store is known to answer,
// whatever earlier jobs left.
func sendAll(cfg *config.Config, box *spool.Outbox, log *slog.Logger) error {
	return send(cfg, log, func(u *upload.Uploader) error {
		if err := u.Outbox(context.Background(), box); err != nil {
			return err
		}
		log.Info("uploaded")
		u.Wait = false
		return u.Spool(context.Background(), spool.At(cfg.Spool))
	})
}

func send(cfg *config.Config, log *slog.Logger, use func(*upload.Uploader) error) error {
	u, err := upload.New(cfg, log)
	if err != nil {
		return err
	}
	return use(u)
}

// fill has the worker gather and seals what it sends. It reports whether the job
// turned out to have failed.
func fill(box *spool.Outbox, o *order, log *slog.Logger, sealed func()) (captured bool, err error) {
	request := newRequest(o, journal.Read(box.Records()), recording.ReadSummary(box.Records()))
	request.Kernel = kernellog.Read(request.Part.Start, request.Part.End)
	s := newSealer(box, request, o.Config, sealed)
	if err := runWorker(request, credential(o.Ending, request.Journal), s); err != nil {
		log.Error("gathering failed", "error", err)
		s.gaps = append(s.gaps, gapFor("gathering on this node stopped early", err))
	}
	// A worker that fails cannot say whether the ranks that were killed matter.
	if !s.hasPart && (len(s.gaps) == 0 || !request.Failed && !request.Summary.Killed) {
		return false, nil
	}
	// What went wrong after the evidence was sealed goes in a part of its own.
	if len(s.gaps) > 0 {
		late := request.Part
		late.ID, late.Gaps = stay(&late).NewPartID(), s.gaps
		if err := s.sealPart(late.ID, func(w *archive.Writer) error { return w.WritePart(&late) }); err != nil {
			return true, fmt.Errorf("%w; unrecorded gaps: %v", err, s.gaps)
		}
	}
	log.Info("sealed", "part", request.Part.ID, "late_gaps", len(s.gaps))
	return true, nil
}

func newRequest(o *order, job journal.Job, seen recording.Summary) *gather.Request {
	end := o.Ending
	part := archive.Part{
		Writer: version.Version, Start: end.Start, End: end.Time, Job: end.Job, Node: archive.Node{Name: end.Node},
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

func stay(p *archive.Part) layout.Stay {
	return layout.Stay{Node: p.Node.Name, Start: p.Start, End: p.End}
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
