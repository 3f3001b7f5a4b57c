//go:build linux && cgo

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// startRecorder lets the recorder get ready while Slurm prepares the tasks.
func (s *step) startRecorder(allCPUs bool) error {
	if s.facts.Off {
		return nil
	}
	if !s.config.Recorder.Enabled {
		return journal.NoteUnrecorded(s.dir, "the recorder is switched off, so only cores give stacks", "recorder.enabled")
	}
	s.recorded, s.timeLeft = true, time.Duration(s.config.Recorder.StartTimeout)
	if err := s.withRecorder(func(deadline time.Time) error { return s.start(allCPUs, deadline) }); err != nil {
		return err
	}
	// Tasks inherit this thread's cgroup. If it cannot go there, each task
	// is moved, which is slower.
	if own, ok := control.Group(s.dir); ok {
		_ = own.Enter()
	}
	return nil
}

// isLastOutside reports whether Slurm starts every later step's slurmstepd inside the job's namespaces, as its namespace
// plugins do. A recorder that began there would be killed with them, and in a user namespace it would be refused its events.
func isLastOutside(step string) bool {
	return step == slurm.ExternStep && slices.ContainsFunc(procfs.ReadRegions(os.Getpid(), "maps"), func(r procfs.Region) bool {
		return strings.HasPrefix(filepath.Base(r.Path), "namespace_")
	})
}

func (s *step) start(allCPUs bool, deadline time.Time) error {
	var end time.Time
	if seconds, err := strconv.ParseInt(s.facts.Env.Get("SLURM_JOB_END_TIME"), 10, 64); err == nil {
		end = time.Unix(seconds, 0)
	}
	stepd, _ := os.Readlink("/proc/self/exe") // without it, no look comes before the time limit
	extern := 0
	if isLastOutside(s.facts.Step) {
		extern = s.stepd
	}
	return control.Start(s.executable, control.Settings{
		LookInterval: time.Duration(s.config.Recorder.LookInterval), End: end, Extern: extern, AllCPUs: allCPUs && extern == 0,
		Squeue: filepath.Join("/", stepd, "../../bin/squeue"), SlurmConf: os.Getenv("SLURM_CONF"),
		Dir: s.dir, Job: s.facts.Job, UID: s.facts.UID, Step: s.facts.Step,
		LogFile: s.config.LogFile, LogFormat: s.config.LogFormat, Config: s.config.Path,
		RingLimit: int64(s.config.Recorder.RingLimit), SpoolLimit: int64(s.config.Recorder.SpoolLimit),
	}, deadline)
}

// recordTask returns once the recorder watches a task, which Slurm then releases.
// The pid that it returns is the recorder's for the task, which differs in Slurm's pid namespaces.
func (s *step) recordTask(pid int, groups []uint32) (int, error) {
	if pid == 0 {
		return 0, nil
	}
	err := s.withRecorder(func(deadline time.Time) (err error) {
		task := control.Request{Step: s.facts.Step, PID: pid, Stepd: s.stepd, Namespace: control.PIDNamespace(), Loan: s.loan}
		task.GID, task.Groups = s.facts.GID, groups
		pid, err = control.Call(s.dir, task, deadline)
		return err
	})
	return pid, err
}

// withRecorder gives up on the recorder for the rest of the step if call fails.
func (s *step) withRecorder(call func(deadline time.Time) error) error {
	if !s.recorded {
		return nil
	}
	deadline := time.Now().Add(s.timeLeft)
	err := call(deadline)
	s.timeLeft = time.Until(deadline)
	if err == nil {
		return nil
	}
	s.recorded = false
	err = fmt.Errorf("step %s was not recorded, so only cores give its stacks: %w", s.facts.Step, err)
	setting := ""
	if errors.Is(err, control.ErrNoRings) {
		setting = "recorder.ring_limit"
	} else if s.timeLeft <= 0 {
		setting = "recorder.start_timeout"
	}
	return errors.Join(err, journal.NoteUnrecorded(s.dir, err.Error(), setting))
}
