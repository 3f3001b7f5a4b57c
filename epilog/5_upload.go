//go:build linux

package epilog

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/capture/upload"
)

// outboxUpload sends a collector's outbox, and begins with the evidence while the
// bulk is still being packed.
type outboxUpload struct {
	*node
	box   *spool.Outbox
	early sync.WaitGroup
}

// sendEvidence does not wait for the store.
func (o *outboxUpload) sendEvidence(due time.Time) {
	sent := func() {}
	if !due.After(time.Now()) {
		sent = ownPace.evidence() // at once, since a lowered process is slow to raise itself
	}
	o.early.Go(func() {
		defer sent()
		if u, err := o.newUploader(); err == nil {
			_ = u.Evidence(context.Background(), o.box) // finish tries again, and logs the error
		}
	})
}

// finish sends the rest. It leaves the job to the node's uploader if that fails, or
// if err says that the outbox was not closed properly.
func (o *outboxUpload) finish(job uint32, captured bool, err error) error {
	o.early.Wait()
	if captured {
		u, sendErr := o.newUploader()
		if sendErr == nil {
			sendErr = u.Outbox(context.Background(), o.box)
		}
		if sendErr == nil {
			o.log.Info("uploaded", "job", job)
			// Now that the store is known to answer, send what earlier jobs left.
			u.Wait = false
			sendErr = o.catchUp(context.Background(), u)
		}
		err = errors.Join(err, sendErr)
		o.newEvictor().Trim()
	}
	if err != nil {
		o.log.Error("not uploaded; the node's uploader will try again", "job", job, "error", err)
		o.counters.Add(metrics.UploadFailures, 1)
		o.ensureUploader()
	}
	if captured || err != nil {
		o.publish()
	}
	return err
}

// Upload finishes whatever earlier epilogs on this node could not, sends what the
// spool holds, and evicts what is then past a limit. It returns what it sent.
func Upload(ctx context.Context, configPath string) (objects int, bytes int64, err error) {
	cfg, err := config.Load(configPath)
	if err != nil {
		return 0, 0, err
	}
	debug.SetMemoryLimit(collectorSoftMemory)
	governSelf()
	n := newNode(cfg)
	u, err := n.newUploader()
	if err == nil {
		err = n.catchUp(ctx, u)
	}
	return u.Objects, u.Bytes, n.endPass(err)
}

// catchUp takes up the work of processes that died, and empties the spool.
func (n *node) catchUp(ctx context.Context, u *upload.Uploader) error {
	return errors.Join(n.recoverHooks(), n.recoverGatherings(), n.removeOrphans(), u.Spool(ctx, n.spool))
}

func (n *node) newUploader() (*upload.Uploader, error) {
	u, err := upload.New(n.cfg, n.log, &n.counters)
	u.BeginEvidence, u.BeginBulk = ownPace.evidence, ownPace.bulk
	return u, err
}

// endPass counts the error of a pass over the spool, and evicts what is past a limit.
func (n *node) endPass(err error) error {
	if err != nil {
		n.counters.Add(metrics.UploadFailures, 1)
	}
	n.newEvictor().Trim()
	n.publish()
	return err
}
