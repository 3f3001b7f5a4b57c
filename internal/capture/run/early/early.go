//go:build linux

// Package early starts run's follower before the libraries are initialised, so that the
// two processes do that side by side. Go initialises packages in the order of their paths once
// their imports are done, so this one must import nothing that comes late.
package early

import (
	"os"
	"syscall"
)

// StageVerb is the argument with which the front runs its own executable as the follower.
const StageVerb = "run-stage"

// Follower waits for its order on a socket, and ends if that is closed first.
type Follower struct {
	Socket int
	Shell  int // the caller's child, which ends as soon as it has started the follower
}

var started *Follower

func init() {
	if len(os.Args) > 1 && os.Args[1] == "run" {
		started, _ = Start() // the front's own call will meet the error again
	}
}

// Start returns a follower that has had no order.
func Start() (f *Follower, err error) {
	if f, started = started, nil; f != nil {
		return f, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(pair[1])
	// It gets none of the streams, since a launcher waits for those to close.
	shell, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", `"$@" >/dev/null 2>&1 &`, "sh", self, StageVerb}, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{^uintptr(0), ^uintptr(0), ^uintptr(0), uintptr(pair[1])}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		syscall.Close(pair[0])
		return nil, err
	}
	return &Follower{pair[0], shell}, nil
}
