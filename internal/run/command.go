//go:build linux

package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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

// start leaves every descriptor to the command that the front was given.
func (f *Front) start() (int, error) {
	attr := &syscall.ProcAttr{Env: f.environ(), Files: []uintptr{0, 1, 2}}
	pid, err := syscall.ForkExec(f.path, f.Command, attr)
	if err == syscall.ENOEXEC { // a script without #!
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", f.path}, f.Command[1:]...), attr)
	}
	if err == syscall.ENOENT { // lookPath has found the file itself
		return 0, &StartError{fmt.Errorf("%s: the interpreter or loader that it names was not found", f.Command[0]), 127}
	} else if err != nil {
		return 0, startError(f.Command[0], err)
	}
	return pid, nil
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
