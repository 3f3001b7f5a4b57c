//go:build linux

package epilog

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/recorder"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
	"github.com/jobcrash/jobcrash/internal/capture/upload"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// maxGatherings keeps a job whose gathering brings the node down from doing so for ever.
const maxGatherings = 3

// Upload finishes whatever earlier epilogs on this node could not, sends what the
// spool holds, and evicts what is then past a limit. It returns what it sent.
func Upload(ctx context.Context, configPath string) (objects int, bytes int64, err error) {
	cfg, err := config.Load(configPath)
	if err != nil {
		return 0, 0, err
	}
	debug.SetMemoryLimit(collectorSoftMemory)
	n := newNode(cfg)
	defer n.publish()
	u, err := upload.New(cfg, n.log, &n.tally)
	if err == nil {
		err = n.catchUp(ctx, u)
	}
	if err != nil {
		n.tally.Add(metrics.UploadFailures, 1)
	}
	n.keeper().Trim()
	return u.Objects, u.Bytes, err
}

// catchUp takes up the work of processes that died, and empties the spool.
func (n *node) catchUp(ctx context.Context, u *upload.Uploader) error {
	return errors.Join(n.recoverInterrupted(), n.removeOrphans(), u.Spool(ctx, n.spool))
}

// recoverInterrupted finishes the epilogs and gatherings whose process died.
func (n *node) recoverInterrupted() error {
	dirs, err := n.spool.JobDirs()
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		err = errors.Join(err, n.recoverRecords(dir))
	}
	boxes, listErr := n.spool.Outboxes()
	for _, box := range boxes {
		err = errors.Join(err, n.recoverOutbox(box))
	}
	return errors.Join(err, listErr)
}

// recoverRecords claims the records of a job whose epilog was interrupted.
func (n *node) recoverRecords(dir string) error {
	o, held, err := takeOrder(dir)
	if err != nil {
		return nil // the job runs, or its epilog does
	}
	defer held.Close()
	if o.isOutdated(dir) {
		return nil
	}
	n.log.Warn("taking up an epilog that was interrupted", "job", o.Ending.Job.ID)
	o.Config = n.cfg
	_, lock, _, err := n.claim(o, held)
	lock.Close()
	return err
}

// awaitsClaim reports whether an epilog, alive or not, has left its order in a job's records.
func awaitsClaim(records string) bool {
	o := new(order)
	text, err := os.ReadFile(orderPath(records))
	return err == nil && json.Unmarshal(text, o) == nil && !o.isOutdated(records)
}

// isOutdated reports whether the job was requeued, and has run here again since the order.
func (o *order) isOutdated(records string) bool {
	return slices.ContainsFunc(journal.Read(records).Steps, func(s journal.Step) bool { return s.Time.After(o.Ending.Time) })
}

// removeOrphans removes the records of jobs whose epilog never ran: without Slurm's
// word there is no key to store them under. The uploader leaves them alone, because
// it starts with slurmd, and Slurm may still run the epilog of a job that a reboot ended.
func (n *node) removeOrphans() (err error) {
	dirs, _ := n.spool.JobDirs() // recoverInterrupted reports it
	for _, dir := range dirs {
		if (spool.OfEarlierBoot(dir) || n.isForgotten(dir)) && !awaitsClaim(dir) {
			n.log.Warn("removing the records of a job whose epilog never ran", "records", dir)
			err = errors.Join(err, recorder.Stop(dir), discard(dir))
		}
	}
	return err
}

// isForgotten goes by age, since a job may hold a node long with no process on it.
func (n *node) isForgotten(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || time.Since(info.ModTime()) < time.Duration(n.cfg.Retention.SpoolEvidenceAge) {
		return false
	}
	for _, s := range journal.Read(dir).Steps {
		for _, t := range s.Tasks {
			if stat, err := procfs.ReadStat(t.PID); err == nil && stat.Born == t.Born {
				return false
			}
		}
	}
	return true
}

// recoverOutbox gathers again what a collector left half done.
func (n *node) recoverOutbox(box *spool.Outbox) error {
	if _, err := os.Stat(box.Records()); err != nil {
		return nil
	}
	lock, err := box.LockFilling()
	if spool.IsTaken(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if err := box.RemoveUnsealed(); err != nil {
		return err
	}
	o, held, err := takeOrder(box.Records())
	if err == nil {
		held.Close()
	}
	switch {
	case spool.IsTaken(err): // it was gathered, and only the clearing up is left
		return discard(box.Records())
	case err != nil || len(o.Parts) >= maxGatherings:
		n.log.Error("giving up on an interrupted gathering", "outbox", box.Dir, "error", err)
		n.tally.Add(metrics.CaptureFailures, 1)
		return discard(box.Records())
	}
	n.log.Warn("taking up a gathering that was interrupted", "job", o.Ending.Job.ID)
	n.tally.Add(metrics.Recoveries, 1)
	// The next job may be running, and the next attempt writing to the same output.
	cfg := *n.cfg
	cfg.Capture.Notice, o.Config = false, &cfg
	_, err = n.gather(box, o, func() {})
	return err
}
