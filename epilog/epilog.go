//go:build linux

// Package epilog is what Slurm's Epilog runs on every node of a job. It decides
// whether the job ended abnormally, has the evidence gathered, seals it in the
// spool and uploads it.
//
// Three processes share the work. The hook, which holds up the node, only
// decides. The collector, detached from Slurm, names and stores things as root.
// The worker runs as the job's user and is the only one to open or parse
// anything that the user controls. Behind them stands the node's one uploader,
// which lives while the spool has a backlog and does whatever they could not.
package epilog

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/logging"
	"github.com/jobcrash/jobcrash/internal/base/metrics"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/recorder"
	"github.com/jobcrash/jobcrash/internal/capture/spool"
)

// patience is how long the hook holds the node. Work that takes longer goes on
// without it.
const patience = 4 * time.Second

// StageVerb is the first argument with which the epilog runs its own executable
// again. A program that calls Run passes the remaining arguments to Stage.
const StageVerb = "epilog-stage"

// Run is the hook, in the environment that Slurm gives an Epilog. An Epilog that
// fails or hangs drains its node, so Run only logs its errors, and soon returns.
func Run(configPath string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		job := os.Getenv("SLURM_JOB_ID")
		cfg, err := config.Load(configPath)
		if err != nil {
			if !config.IsOff(configPath) {
				logging.New("", "").Error("job not captured", "job", job, "error", err)
			}
			return
		}
		n := newNode(cfg)
		for _, warning := range cfg.Warnings {
			n.log.Warn(warning)
		}
		if err := recovering(n.hook); err != nil {
			n.log.Error("job not captured", "job", job, "error", err)
			n.tally.Add(metrics.CaptureFailures, 1)
			n.publish()
		}
	}()
	select {
	case <-done:
	case <-time.After(patience):
	}
}

// Stage runs the collector or the worker.
func Stage(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "collect":
		return collect(&spool.Outbox{Dir: args[1]})
	case len(args) == 1 && args[0] == "gather":
		return work(os.Stdin, os.Stdout)
	}
	return errors.New("only the epilog runs its stages")
}

func recovering(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	return f()
}

func (n *node) hook() error {
	end, err := readEnding(os.Getenv)
	if err != nil {
		return err
	}
	job := end.Job
	end.Off = end.Off || config.IsOff(n.cfg.Path) || !n.cfg.Jobs.Include(job.Partition, job.Account, job.User, job.UID)
	if err := n.spool.Disown(job.ID, job.UID); err != nil {
		return err
	}
	o := &order{Ending: end, Config: n.cfg}
	// A job that ran no step here has no records, and nothing to lose.
	held, _ := o.save(n.spool.JobDir(job.ID))
	// The uploader finishes the work if the hook runs out of time, or the collector dies.
	late := time.AfterFunc(patience*3/4, n.ensureUploader)
	box, lock, verdict, err := n.claim(o, held)
	late.Stop()
	n.ensureUploader()
	if box == nil {
		return err
	}
	defer lock.Close()
	return detach(box, lock, verdict != review)
}

// claim ends the job's recorder and decides. Unless the job is to be ignored, it
// returns a locked outbox with the records and the order. It closes the held order.
func (n *node) claim(o *order, held io.Closer) (box *spool.Outbox, lock *os.File, verdict decision, err error) {
	defer held.Close()
	job := o.Ending.Job.ID
	records := n.spool.JobDir(job)
	if err := recorder.Stop(records); err != nil {
		n.log.Warn("the recorder did not stop", "job", job, "error", err)
	}
	if verdict = decide(o.Ending, journal.Read(records), observation.ReadSummary(records)); verdict == ignore {
		held.Close() // NFS keeps a directory while a file in it is open
		return nil, nil, verdict, discard(records)
	}
	if box, lock, err = n.spool.Claim(job, o.Ending.Time); err != nil {
		return nil, nil, verdict, err
	}
	if err := o.store(box.Records()); err != nil {
		lock.Close()
		return nil, nil, verdict, err
	}
	return box, lock, verdict, nil
}

// The descriptors that the collector inherits.
const (
	lockDescriptor   = 3
	sealedDescriptor = 4 // closed once all is sealed
)

// detach starts the collector in a session of its own, since Slurm kills the
// epilog's process group, and may wait for it to seal.
func detach(box *spool.Outbox, lock *os.File, wait bool) error {
	sealed, signal, err := os.Pipe()
	if err != nil {
		return err
	}
	defer sealed.Close()
	cmd := stage("collect", box.Dir)
	cmd.Env = os.Environ()
	cmd.ExtraFiles = []*os.File{lock, signal}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	signal.Close()
	lock.Close()
	if err != nil || !wait {
		return err
	}
	_, err = io.Copy(io.Discard, sealed)
	return err
}

// stage runs this very executable, even if an upgrade has replaced it or the
// job's user cannot reach its directory.
func stage(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{"jobcrash", StageVerb}, args...), Dir: "/"}
}
