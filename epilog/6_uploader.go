//go:build linux

package epilog

import (
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// The uploader's pauses between passes over the spool. Each is twice the one before.
const (
	firstPause = time.Second
	// watchPause is the longest while other processes do the work.
	watchPause = 4 * time.Second
	// retryPause is the longest while the work fails, and so bounds how late the
	// store's return is noticed.
	retryPause = time.Minute
)

// ensureUploader starts the node's uploader if there is work for one.
func (n *node) ensureUploader() {
	if !n.spool.HasUploader() && n.hasBacklog() {
		n.startUploader()
	}
}

// startUploader starts a process that leaves at once if there is no work for it.
func (n *node) startUploader() {
	n.leaveSlurmSoon()
	path, _ := filepath.Abs(n.cfg.Path) // it has been read from here
	if err := self("upload", "--until-sent", "--from-slurmd", "--config", path).Start(); err != nil {
		n.log.Error("the uploader did not start", "error", err)
	}
}

// UploadUntilSent is the node's uploader: it stays until the spool holds nothing for
// the store, however long that takes. It returns at once if the node has an uploader.
func UploadUntilSent(ctx context.Context, configPath string, fromSlurmd bool) error {
	procfs.CloseInherited(2) // slurmd's sockets must not outlive it
	cfg, err := config.Load(configPath)
	if err != nil {
		return err
	}
	debug.SetMemoryLimit(collectorSoftMemory)
	n := newNode(cfg)
	if fromSlurmd && n.hasBacklog() {
		n.leaveSlurm()
	}
	governSelf()
	// An epilog that came as the uploader was leaving has started no other, so the
	// spool is looked at again once the lock is free.
	for n.hasBacklog() {
		lock, err := n.spool.LockUploader()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil
		} else if err != nil {
			return err
		}
		err = n.retryUntilSent(ctx)
		if err := errors.Join(err, lock.Close()); err != nil {
			return err
		}
	}
	_, err = n.spool.Outboxes() // says why, if the spool is unusable
	return err
}

// hasBacklog reports whether a job is on its way from this node to the store.
func (n *node) hasBacklog() bool {
	boxes, _ := n.spool.Outboxes() // nothing can be sent from a spool that cannot be listed
	dirs, _ := n.spool.JobDirs()
	return len(boxes) > 0 || slices.ContainsFunc(dirs, awaitsClaim) || slices.ContainsFunc(dirs, wasCutOff)
}

// retryUntilSent makes passes over the spool until it has no backlog.
func (n *node) retryUntilSent(ctx context.Context) error {
	var work errands
	var logged time.Time
	// The first pause leaves a job that has just failed to its collector.
	for pause := firstPause; ; {
		// The jitter keeps the nodes from all calling a store that has just returned.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
		if !n.hasBacklog() {
			work.Wait() // they have nothing left to do
			return nil
		}
		err := n.pass(ctx, &work)
		if err == nil {
			pause = min(2*pause, watchPause)
			continue
		}
		pause = min(2*pause, retryPause)
		if time.Since(logged) > time.Hour {
			logged = time.Now()
			n.log.Warn("the backlog waits, and the uploader goes on trying", "error", err)
		}
	}
}

// errands are the uploader's work that outlasts a pass. A gathering may hang on the user's
// files and bulk may take hours, and no other job's evidence must wait for either.
type errands struct {
	sync.WaitGroup
	sending atomic.Bool // bulk goes one object at a time, within upload.bandwidth

	mu  sync.Mutex
	err error
}

func (e *errands) start(errand func() error) {
	e.Go(func() {
		err := errand()
		e.mu.Lock()
		defer e.mu.Unlock()
		e.err = errors.Join(e.err, err)
	})
}

// failures returns the errors of the errands that have ended since it was last called.
func (e *errands) failures() (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	err, e.err = e.err, nil
	return err
}

// pass reads the configuration anew, since the fault may have been in it.
func (n *node) pass(ctx context.Context, work *errands) error {
	if config.IsOff(n.cfg.Path) {
		return errors.New(config.OffFile(n.cfg.Path) + " exists")
	}
	cfg, err := config.Load(n.cfg.Path)
	if err != nil {
		return err
	}
	cfg.Spool = n.cfg.Spool
	now := newNode(cfg)
	err = errors.Join(work.failures(), now.recoverHooks())
	work.start(func() error {
		defer now.publish()
		return now.recoverGatherings()
	})
	u, openErr := now.newUploader()
	if openErr != nil {
		return errors.Join(err, now.endPass(openErr))
	}
	if u.Wait = false; work.sending.Swap(true) {
		return errors.Join(err, now.endPass(u.SpoolEvidence(ctx, now.spool)))
	}
	work.start(func() error {
		defer work.sending.Store(false)
		return now.endPass(u.Spool(ctx, now.spool))
	})
	return err
}
