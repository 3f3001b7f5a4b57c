//go:build linux

// Package run captures the failure of a command as an ordinary user.
//
// The front is the process that the user started. It is the command's parent,
// and passes signals down and the status up. The follower traces the command and
// writes what it saw. It has left the front's session and process tree, so that
// it outlives a launcher's kill of the rank's process group.
package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/folder"
	"github.com/jobcrash/jobcrash/internal/layout"
	"github.com/jobcrash/jobcrash/internal/mpi"
)

// Options say what to run and where its failure goes.
type Options struct {
	Command []string
	Output  string // a file or, for a rank, a folder; "" for the default
	Timeout time.Duration
	Config  *config.Config
	Upload  bool
	JobID   uint32 // 0 for Slurm's, or none
}

// Result is how one run went.
type Result struct {
	Status   syscall.WaitStatus
	TimedOut bool
	report
}

// report is the follower's last word.
type report struct {
	// Saved is the archive or folder that has the failure, or "".
	Saved string
	// Origin says that a process here brought about its own end.
	Origin bool
	// Uploaded is the id under which the store has it, or 0.
	Uploaded uint32
	// Elsewhere says that ranks were started out of the follower's reach.
	Elsewhere bool
	Problem   string
}

// StartError is a command that could not be started. Status is what a shell would exit with.
type StartError struct {
	error
	Status int
}

func startError(name string, err error) error {
	if failure, ok := errors.AsType[*exec.Error](err); ok {
		err = failure.Err
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &StartError{fmt.Errorf("%s: command not found", name), 127}
	}
	return &StartError{fmt.Errorf("%s: %w", name, err), 126}
}

// lookPath finds a command as a shell does.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) {
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if info, statErr := os.Stat(filepath.Join(dir, name)); statErr == nil && !info.IsDir() {
				err = syscall.EACCES
			}
		}
	}
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return "", startError(name, err)
	}
	return path, nil
}

// Rank returns the rank that a launcher has made of this process, or nil.
func (o *Options) Rank() *archive.Rank {
	rank := mpi.Rank(os.Getenv)
	// A batch script has a SLURM_PROCID too.
	if rank == nil || mpi.IsLauncher(o.Command[0]) || rank.Variable == "SLURM_PROCID" && slurmStep() == "" {
		return nil
	}
	return rank
}

// slurmStep returns the number of the step that this process is in, or "".
func slurmStep() string {
	if _, err := strconv.ParseUint(os.Getenv("SLURM_STEP_ID"), 10, 31); err != nil {
		return ""
	}
	return os.Getenv("SLURM_STEP_ID")
}

// complete fills in the defaults, and fails if the failure could not be kept.
func (o *Options) complete() (err error) {
	if id, err := strconv.ParseUint(os.Getenv("SLURM_JOB_ID"), 10, 32); err == nil && o.JobID == 0 {
		o.JobID = uint32(id)
	}
	name := "jobcrash-" + layout.Clean(filepath.Base(o.Command[0]))
	if o.Rank() != nil {
		if o.JobID != 0 {
			name = fmt.Sprint("jobcrash-", o.JobID)
		}
		if o.Upload && o.JobID == 0 {
			return errors.New("outside Slurm, --store needs --job-id: the ranks have nothing else in common to be stored under")
		}
		o.Output = cmp.Or(o.Output, name)
		return checkFolder(o.Output)
	}
	if o.Upload && o.JobID == 0 {
		o.JobID = uint32(time.Now().Unix())
	}
	if info, err := os.Stat(o.Output); o.Output == "" || err == nil && info.IsDir() {
		o.Output = filepath.Join(o.Output, fmt.Sprintf("%s-%s-%d.zip", name, time.Now().Format("20060102-150405"), os.Getpid()))
	}
	trial, err := folder.Beside(o.Output)
	if err != nil {
		return err
	}
	return os.Remove(string(trial))
}

func checkFolder(dir string) error {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		const writeAndSearch = 3
		err = syscall.Access(dir, writeAndSearch)
	}
	if err != nil {
		return fmt.Errorf("cannot write into the folder %s: %w", dir, err)
	}
	return nil
}

// environ keeps Hydra's ranks within reach in an allocation of this node alone,
// where it would otherwise have srun start them.
func (o *Options) environ() []string {
	env := os.Environ()
	if node := os.Getenv("SLURMD_NODENAME"); node == "" || node != os.Getenv("SLURM_JOB_NODELIST") || o.Rank() != nil {
		return env
	}
	// Slurm sets some of them to "slurm" itself.
	for _, name := range []string{"HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"} {
		if value := os.Getenv(name); value == "" || value == "slurm" {
			env = slices.DeleteFunc(env, func(v string) bool {
				return strings.HasPrefix(v, name+"=") || strings.HasPrefix(v, name+"_EXTRA_ARGS=") || strings.HasPrefix(v, name+"_EXEC_EXTRA_ARGS=")
			})
			env = append(env, name+"=fork")
		}
	}
	return env
}
