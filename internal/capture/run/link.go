//go:build linux

package run

import (
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
)

// order is the front's first message. Each later one is a notice.
type order struct {
	Options
	PID, TID int
}

// notice says why the command is ending, or how it has ended.
type notice struct {
	Ending *archive.Ending
	Status *syscall.WaitStatus
}

// report is what the follower sends: an empty one when it has attached, and a full one last.
type report struct {
	// Frozen marks the answer to a time-out: the stacks are taken.
	Frozen bool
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

// link is an end of the socket between the front and the follower.
type link struct {
	*os.File
	*json.Encoder
	*json.Decoder
}

func newLink(f *os.File) *link { return &link{f, json.NewEncoder(f), json.NewDecoder(f)} }

// tell reports whether there is a follower, and it was sent the reason for which the command is ending.
func (l *link) tell(reason string) bool {
	return l != nil && l.Encode(notice{Ending: &archive.Ending{Reason: reason, Time: time.Now()}}) == nil
}

// startFollower returns once the calling thread is traced.
func (f *Front) startFollower() (*link, error) {
	if f.untraceable != nil {
		return nil, f.untraceable
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	l := newLink(os.NewFile(uintptr(pair[0]), "follower"))
	// Under Yama only an ancestor may attach unasked. Without Yama this fails, and is not needed.
	_ = unix.Prctl(unix.PR_SET_PTRACER, ^uintptr(0), 0, 0, 0)
	defer func() { _ = unix.Prctl(unix.PR_SET_PTRACER, 0, 0, 0, 0) }()
	// It gets none of the streams, since a launcher waits for those to close.
	shell, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", `"$@" >/dev/null 2>&1 &`, "sh", self, StageVerb}, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{^uintptr(0), ^uintptr(0), ^uintptr(0), uintptr(pair[1])}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	unix.Close(pair[1])
	var attached report
	if err == nil {
		err = errors.Join(l.Encode(order{f.Options, os.Getpid(), unix.Gettid()}), l.Decode(&attached))
		wait(shell)
	}
	if err == nil && attached.Problem != "" {
		err = errors.New(attached.Problem)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}
