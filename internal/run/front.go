//go:build linux

package run

import (
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/mpi"
	"github.com/jobcrash/jobcrash/internal/signals"
	"github.com/jobcrash/jobcrash/internal/terminal"
	"github.com/jobcrash/jobcrash/internal/tracer"
)

// killPatience is how long a command that has timed out gets to end by SIGTERM.
const killPatience = 5 * time.Second

// passed are the signals that the front passes on. Job control needs no help, as
// it goes to the process group.
var passed = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGTERM, unix.SIGXCPU,
}

// seldomPassed are the other signals that would end the command, and that Go lets a program have.
// SIGPIPE is left out, as the front's own write to a dead follower raises it.
func seldomPassed() []os.Signal {
	all := []os.Signal{
		unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGVTALRM, unix.SIGIO, unix.SIGPWR, unix.SIGSYS,
	}
	for realTime := syscall.Signal(35); realTime <= 64; realTime++ {
		all = append(all, realTime)
	}
	return all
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
	go signal.Notify(f.incoming, seldomPassed()...) // each costs two thread switches, so while the follower starts
	return f, nil
}

func wait(pid int) (status syscall.WaitStatus) {
	for {
		if _, err := syscall.Wait4(pid, &status, 0, nil); err != syscall.EINTR {
			return status
		}
	}
}

// Run runs the command once.
func (f *Front) Run() (r Result, err error) {
	var follower *link
	var reported bool
	// The thread lasts as long as the command, for which its end is the parent's death (PR_SET_PDEATHSIG).
	tracer.OnOwnThread(func() {
		if follower, err = f.startFollower(); err != nil {
			f.warned.Do(func() { f.Warn("the command runs untraced, so a failure will not be captured: %v", err) })
		}
		var pid int
		if pid, err = f.start(); err == nil {
			reported = f.supervise(pid, follower, &r)
		}
	})
	if follower == nil {
		return r, err
	}
	defer follower.Close()
	if err == nil && !reported {
		if err := f.awaitReport(follower, &r.report); err != nil {
			r.Problem = fmt.Sprintf("the process that traced the command was killed (%v)", err)
		}
	}
	return r, err
}

// awaitReport still takes signals: the one that has ended the command may reach the front only now.
func (f *Front) awaitReport(follower *link, r *report) error {
	decoded := make(chan error)
	go func() { decoded <- follower.Decode(r) }()
	for {
		select {
		case err := <-decoded:
			return err
		case s := <-f.incoming:
			f.noteInterruption(s.(syscall.Signal), follower)
		}
	}
}

func (f *Front) noteInterruption(s syscall.Signal, follower *link) {
	if !signals.TellsToEnd(int(s)) {
		return
	}
	// Under a launcher, a signal is as likely to be the answer to another rank's failure.
	if f.Interrupted = true; f.Rank() == nil {
		follower.tell(archive.EndingInterrupted)
	}
}

// supervise returns when the command has ended, and says whether r has the follower's report already.
func (f *Front) supervise(pid int, follower *link, r *Result) (reported bool) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// It stays a zombie, so that no signal meant for it can reach another.
		for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
			continue
		}
	}()
	var timeout, term, kill <-chan time.Time
	if f.Timeout > 0 {
		timeout = time.After(f.Timeout)
	}
	for {
		var send syscall.Signal
		select {
		case <-ended:
			r.Status = wait(pid)
			return reported
		case s := <-f.incoming:
			send = s.(syscall.Signal)
			f.noteInterruption(send, follower)
			// The follower cannot drop the echo if it is absent, or the command uses sigwait.
			if (follower == nil || mpi.IsSrun(f.path)) && terminal.MayHaveSent(s) {
				continue
			}
		case <-timeout:
			var answer report
			if follower.tell(archive.EndingTimeout) && follower.Decode(&answer) == nil && !answer.Frozen {
				r.report, reported = answer, true // the command has ended just in time
				continue
			}
			r.TimedOut = true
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
