package debugger

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/jobcrash/jobcrash/internal/linux/terminal"
)

// signalled plus a signal's number is the status of a command that it ended.
const signalled = 128

// gdbNames has gdb's name for each architecture.
var gdbNames = map[string]string{"amd64": "i386:x86-64", "arm64": "aarch64"}

// findGDB returns a gdb that reads Linux cores of arch.
func findGDB(arch string) (string, error) {
	native := runtime.GOOS == "linux" && (arch == runtime.GOARCH || gdbNames[arch] == "")
	names := []string{"gdb-multiarch", "gdb"}
	if native {
		names = []string{"gdb", "gdb-multiarch"}
	}
	for _, name := range names {
		// Some systems build plain gdb for every target.
		if path, err := exec.LookPath(name); err == nil && (native || supports(path, arch)) {
			return path, nil
		}
	}
	const without = "'jobcrash stacks' needs no debugger"
	switch {
	case runtime.GOOS == "darwin":
		return "", errors.New("this needs a gdb that reads Linux cores, which lldb cannot stand in for: " +
			"'brew install gdb', or run jobcrash in a Linux container with gdb-multiarch; " + without)
	case !native:
		return "", fmt.Errorf("the job ran on %s, which no gdb on PATH reads: install gdb-multiarch; %s", arch, without)
	}
	return "", errors.New("gdb is not on PATH: install it or load its module; " + without)
}

func supports(gdb, arch string) bool {
	return exec.Command(gdb, "-nx", "-batch", "-ex", "set architecture "+gdbNames[arch]).Run() == nil
}

// connect gives gdb the streams of this process, by way of outputs unless raw is set.
func connect(cmd *exec.Cmd, raw bool) (outputs []*output, err error) {
	if cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr; raw {
		return nil, nil
	}
	cmd.Env = append(os.Environ(), "TERM=dumb")
	editing := term.IsTerminal(int(os.Stdin.Fd())) && !slices.ContainsFunc(cmd.Args, func(arg string) bool {
		return strings.HasPrefix(arg, "-batch") || strings.HasPrefix(arg, "--batch")
	})
	out, err := newOutput(os.Stdout, editing)
	if err != nil {
		return nil, err
	}
	// One pipe keeps the two streams in order.
	if cmd.Stdout, cmd.Stderr = out.gdbEnd, out.gdbEnd; isSameFile(os.Stdout, os.Stderr) {
		return []*output{out}, nil
	}
	errs, err := newOutput(os.Stderr, false)
	if err != nil {
		return []*output{out}, err
	}
	cmd.Stderr = errs.gdbEnd
	return []*output{out, errs}, nil
}

// run waits for gdb, whatever signals come meanwhile.
func run(cmd *exec.Cmd, raw bool, signals <-chan os.Signal) (int, error) {
	outputs, err := connect(cmd, raw)
	for _, o := range outputs {
		defer o.finish()
	}
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			// The terminal has sent its own signals to gdb as well.
			if !terminal.MayHaveSent(sig) {
				_ = cmd.Process.Signal(sig) // it may just have ended
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return 0, err
			}
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return signalled + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}
