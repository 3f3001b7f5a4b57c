//go:build linux

package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/mpi"
	"github.com/jobcrash/jobcrash/internal/signals"
	"github.com/jobcrash/jobcrash/internal/tracer"
)

// order is the front's first message. Each later one is an archive.Ending.
type order struct {
	Options
	PID, TID int
}

// killPatience is how long a command that has timed out gets to end by SIGTERM.
const killPatience = 5 * time.Second

// passed are the signals that the front passes on. Job control needs no help, as
// it goes to the process group.
var passed = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGTERM, unix.SIGXCPU,
}

// Front runs a command, perhaps many times.
type Front struct {
	Options
	// Warn is told why a run goes untraced.
	Warn func(format string, args ...any)
	// Interrupted says that the user has asked for an end.
	Interrupted bool

	path     string
	incoming chan os.Signal
	warned   sync.Once
}

// New checks all that can be checked before the command starts.
func New(o Options, warn func(string, ...any)) (f *Front, err error) {
	f = &Front{Options: o, Warn: warn, incoming: make(chan os.Signal, 16)}
	if f.path, err = lookPath(o.Command[0]); err != nil {
		return nil, err
	}
	if err := f.complete(); err != nil {
		return nil, err
	}
	if o.Upload {
		if err := checkStore(o.Config); err != nil {
			return nil, err
		}
	}
	for _, s := range passed {
		if !signal.Ignored(s) { // what nohup ignores, the command must inherit so
			signal.Notify(f.incoming, s)
		}
	}
	return f, nil
}

// link is the front's end of its socket to the follower.
type link struct {
	*os.File
	*json.Encoder
	*json.Decoder
}

func newLink(f *os.File) *link { return &link{f, json.NewEncoder(f), json.NewDecoder(f)} }

// startFollower returns once the calling thread is traced.
func (f *Front) startFollower() (*link, error) {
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

func wait(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); err != syscall.EINTR {
			return status
		}
	}
}

// start leaves every descriptor to the command that the front was given.
func (f *Front) start() (int, error) {
	attr := &syscall.ProcAttr{Env: f.environ(), Files: []uintptr{0, 1, 2}}
	pid, err := syscall.ForkExec(f.path, f.Command, attr)
	if err == syscall.ENOEXEC { // a script without #!
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", f.path}, f.Command[1:]...), attr)
	}
	if err != nil {
		return 0, startError(f.Command[0], err)
	}
	return pid, nil
}

// Run runs the command once.
func (f *Front) Run() (r Result, err error) {
	var follower *link
	var pid int
	tracer.OnOwnThread(func() {
		if follower, err = f.startFollower(); err != nil {
			f.warned.Do(func() { f.Warn("the command runs untraced, so a failure will not be captured: %v", err) })
		}
		pid, err = f.start()
	})
	if follower != nil {
		defer follower.Close()
	}
	if err != nil {
		return r, err
	}
	f.supervise(pid, follower, &r)
	if follower != nil {
		if err := follower.Decode(&r.report); err != nil {
			r.Problem = fmt.Sprintf("the process that traced the command was killed (%v)", err)
		}
	}
	return r, nil
}

func (f *Front) supervise(pid int, follower *link, r *Result) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// It stays a zombie, so that no signal meant for it can reach another.
		for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
			continue
		}
	}()
	tell := func(reason string) bool {
		return follower != nil && follower.Encode(archive.Ending{Reason: reason, Time: time.Now()}) == nil
	}
	var timeout, term, kill <-chan time.Time
	if f.Timeout > 0 {
		timeout = time.After(f.Timeout)
	}
	for {
		var send syscall.Signal
		select {
		case <-ended:
			r.Status = wait(pid)
			return
		case s := <-f.incoming:
			if send = s.(syscall.Signal); signals.TellsToEnd(int(send)) {
				f.Interrupted = true
				tell(archive.EndingInterrupted)
			}
			// The follower cannot drop the echo if it is absent, or the command uses sigwait.
			if (send == unix.SIGINT || send == unix.SIGQUIT) && (follower == nil || mpi.IsSrun(f.path)) && inForeground() {
				continue
			}
		case <-timeout:
			if r.TimedOut = true; tell(archive.EndingTimeout) {
				_ = follower.Decode(new(report)) // the stacks are taken, or the follower is dead
			}
			if term = time.After(0); f.Rank() != nil {
				term = time.After(time.Second) // the other ranks' timers come first
			}
			continue
		case <-term:
			send, kill = unix.SIGTERM, time.After(killPatience)
		case <-kill:
			send = unix.SIGKILL
		}
		_ = unix.Kill(pid, send) // it fails only for a setuid command
	}
}

func inForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// Exit ends the front as the command ended, or with 124 after a time-out.
func (r Result) Exit() {
	if r.TimedOut {
		os.Exit(124)
	} else if !r.Status.Signaled() {
		os.Exit(r.Status.ExitStatus())
	}
	// Go has no way to restore the default action. A core of the front would overwrite the command's.
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(r.Status.Signal()), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	_ = unix.Kill(os.Getpid(), r.Status.Signal())
	time.Sleep(time.Second)
	os.Exit(128 + int(r.Status.Signal()))
}
