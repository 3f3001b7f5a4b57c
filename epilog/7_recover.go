//go:build linux

package epilog

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/recorder"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
)

// recoverHooks finishes the hooks whose process died, or that never ran.
func (n *node) recoverHooks() error {
	dirs, err := n.spool.JobDirs()
	if err != nil {
		return err
	}
	for _, dir := range dirs {
		if err = errors.Join(err, n.recoverRecords(dir)); wasCutOff(dir) {
			err = errors.Join(err, n.closeInterim(dir))
		}
	}
	return err
}

// recoverGatherings finishes the gatherings that no process is at.
func (n *node) recoverGatherings() error {
	boxes, err := n.spool.Outboxes()
	for _, box := range boxes {
		err = errors.Join(err, n.recoverOutbox(box))
	}
	return err
}

// recoverRecords repeats an interrupted hook up to its claim. recoverOutbox goes on from there.
func (n *node) recoverRecords(dir string) error {
	state, held, err := takeState(dir)
	if err != nil {
		return nil // the job or its epilog is still running
	}
	defer held.Close()
	if state.isOutdated(dir) {
		return nil
	}
	defer ownPace.evidence()()
	n.log.Warn("taking up an epilog that was interrupted", "job", state.Ending.Job.ID)
	state.Config = n.cfg
	_, lock, err := n.claim(state, held, n.conclude(state.Ending))
	lock.Close()
	return err
}

// recoverOutbox repeats the collector's fill, if a collector left it half done.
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
	state, held, err := takeState(box.Records())
	if err == nil {
		held.Close()
	}
	switch {
	case spool.IsTaken(err): // it was gathered, and only the clearing up is left
		return discard(box.Records())
	case err != nil || len(state.Parts) >= maxGatherings:
		n.log.Error("giving up on an interrupted gathering", "outbox", box.Dir, "error", err)
		n.counters.Add(metrics.CaptureFailures, 1)
		return discard(box.Records())
	}
	n.log.Warn("taking up a gathering that was interrupted", "job", state.Ending.Job.ID)
	n.counters.Add(metrics.Recoveries, 1)
	// The next job may be running, and the next attempt writing to the same output.
	cfg := *n.cfg
	cfg.Capture.Notice, state.Config = false, &cfg
	_, err = n.fill(box, state, func(time.Time) {})
	lock.Close()
	n.meetings.Wait()
	return err
}

// awaitsClaim reports whether a hook, alive or not, has saved its state in a job's records.
func awaitsClaim(records string) bool {
	state := new(jobState)
	text, err := os.ReadFile(statePath(records))
	return err == nil && json.Unmarshal(text, state) == nil && !state.isOutdated(records)
}

// wasCutOff reports whether the node has restarted under a job of which the store says that it runs.
func wasCutOff(records string) bool {
	return spool.OfEarlierBoot(records) && readInterim(records).owesPart() && !awaitsClaim(records)
}

// isOutdated reports whether the job was requeued, and has run here again since the state was saved.
func (s *jobState) isOutdated(records string) bool {
	return slices.ContainsFunc(journal.Read(records).Steps, func(step journal.Step) bool { return step.Time.After(s.Ending.Time) })
}

// removeOrphans removes the records of jobs whose epilog never ran: without Slurm's
// variables there is no key to store them under. The uploader does not call it, because
// it starts with slurmd, and Slurm may still run the epilog of a job that a reboot ended.
func (n *node) removeOrphans() (err error) {
	dirs, _ := n.spool.JobDirs() // recoverHooks reports it
	for _, dir := range dirs {
		if (spool.OfEarlierBoot(dir) || n.isStale(dir)) && !awaitsClaim(dir) {
			n.log.Warn("removing the records of a job whose epilog never ran", "records", dir)
			err = errors.Join(err, recorder.Stop(dir), n.closeInterim(dir), discard(dir))
		}
	}
	return err
}

// isStale reports whether a job's tasks are gone and its records are old. Age is needed
// because a job may hold a node for long with no process on it.
func (n *node) isStale(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || time.Since(info.ModTime()) < time.Duration(n.cfg.Retention.SpoolEvidenceAge) {
		return false
	}
	return !slices.ContainsFunc(journal.Read(dir).Steps, func(s journal.Step) bool { return slices.ContainsFunc(s.Tasks, journal.Task.IsRunning) })
}
