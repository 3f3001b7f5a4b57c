//go:build linux

package run

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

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
	if _, set := os.LookupEnv("PATH"); !set && !strings.Contains(name, "/") {
		for _, dir := range []string{"/bin/", "/usr/bin/"} { // as execvp does
			if path, err := exec.LookPath(dir + name); err == nil {
				return path, nil
			}
		}
	}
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

// start calls attach when the command's process may be traced, and has not yet executed anything.
func (f *Front) start(attach func(pid int)) (*relay, error) {
	r := new(relay)
	err := spawn(f.path, f.Command, f.environ(), f.inherited, func(pid int) {
		r.command, r.monitor = pid, newMonitor(pid, len(f.Command))
	}, attach)
	if err != nil {
		r.monitor.close()
	}
	if err == syscall.ENOENT { // lookPath has found the file itself
		return nil, &StartError{fmt.Errorf("%s: the interpreter or loader that it names was not found", f.Command[0]), 127}
	} else if err != nil {
		return nil, startError(f.Command[0], err)
	}
	return r, nil
}

// environ keeps Hydra's ranks within reach in an allocation of this node alone,
// where it would otherwise have srun start them.
func (o *Options) environ() []string {
	env := os.Environ()
	if given := procfs.Read("/proc/self/environ", math.MaxInt64); len(given) > 0 { // Go has dropped names that came twice
		env = procstate.SplitStrings(given)
	}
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
