//go:build linux

package run

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/tracer"
)

// killTimeout is how long a command that has timed out gets to end by SIGTERM.
const killTimeout = 5 * time.Second

// Front is the process that the user started, and runs a command once or many times.
// It is the command's parent, and passes signals down and the status up.
type Front struct {
	Options
	// Warn is told why a run goes untraced.
	Warn func(format string, args ...any)
	// Interrupted says that the user has asked for an end.
	Interrupted bool

	path      string
	inherited inherited
	*catcher
	untraceable error // why the command is not to be traced
	warned      sync.Once
}

// New checks all that can be checked before the command starts.
func New(o Options, warn func(string, ...any)) (f *Front, err error) {
	f = &Front{Options: o, Warn: warn}
	if f.inherited, err = readInherited(); err != nil {
		return nil, err
	}
	if f.path, err = lookPath(o.Command[0]); err != nil {
		return nil, err
	}
	if err := f.complete(); errors.Is(err, errNowhere) {
		f.untraceable = err
	} else if err != nil {
		return nil, err
	}
	// The tracer cannot have such a file executed again, since it may not read the process.
	var file unix.Stat_t
	if unix.Access(f.path, unix.R_OK) != nil && unix.Stat(f.path, &file) == nil && tracer.GrantsPrivileges(f.path, &file) {
		f.untraceable = errors.New("it would not get the privileges of its file")
	}
	if o.Upload {
		if err := checkStore(o.Config); err != nil {
			return nil, err
		}
	}
	f.catcher, err = newCatcher()
	return f, err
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
		defer f.catch(stopSignals)()
		var relay *relay
		relay, err = f.start(func(pid int) {
			var refusal error
			if follower, refusal = f.attach(pid); refusal != nil {
				f.warned.Do(func() { f.Warn("the command runs untraced, so a failure will not be captured: %v", refusal) })
			}
		})
		if err == nil {
			defer relay.monitor.close()
			reported = f.supervise(relay, follower, &r)
		}
	})
	if follower == nil {
		return r, err
	}
	defer follower.Close()
	if err == nil && !reported {
		_ = follower.Encode(notice{Status: &r.Status}) // it may have reported already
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
		case c := <-f.incoming:
			f.noteInterruption(c.signal(), follower)
		}
	}
}

func (f *Front) noteInterruption(s syscall.Signal, follower *link) {
	if !signals.TellsToEnd(int(s)) || f.inherited.ignored.has(s) {
		return
	}
	// Under a launcher, a signal is as likely to be the answer to another rank's failure.
	if f.Interrupted = true; f.Rank() == nil {
		follower.tell(archive.EndingInterrupted)
	}
}

// awaitChange says when a child has ended or stopped. It stays a zombie, so that no signal meant for it can reach another.
func awaitChange(pid int) <-chan struct{} {
	changed := make(chan struct{})
	go func() {
		defer close(changed)
		for unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT, nil) == unix.EINTR {
			continue
		}
	}()
	return changed
}

// supervise returns when the command has ended, and says whether r has the follower's report already.
func (f *Front) supervise(relay *relay, follower *link, r *Result) (reported bool) {
	pid, changed := relay.command, awaitChange(relay.command)
	var stop syscall.Signal // by which the command has stopped, until the front has done the same
	var timeout, term, kill <-chan time.Time
	if f.Timeout > 0 {
		timeout = time.After(f.Timeout)
	}
	for {
		// A front that has a time limit to keep stops only if it was told to itself.
		if stop != 0 && (f.Timeout == 0 || relay.toldToStop) {
			relay.stopToo(stop)
			stop = 0
		}
		var send syscall.Signal
		select {
		case <-changed:
			var status syscall.WaitStatus
			if got, _ := syscall.Wait4(pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil); got == pid && !status.Stopped() {
				r.Status = status
				return reported
			} else if got == pid && !tracer.Disown(pid, status.StopSignal()) {
				stop = status.StopSignal()
			}
			changed = awaitChange(pid)
			continue
		case c := <-f.incoming:
			f.noteInterruption(c.signal(), follower)
			relay.pass(&c)
			continue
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
			send, kill = unix.SIGTERM, time.After(killTimeout)
		case <-kill:
			send = unix.SIGKILL
		}
		_ = unix.Kill(pid, send) // it fails only for a setuid command
	}
}

// Result is how one run went.
type Result struct {
	Status   syscall.WaitStatus
	TimedOut bool
	report
}

// Exit ends the front as the command ended, or with 124 after a time-out.
func (r Result) Exit() {
	if r.TimedOut {
		os.Exit(124)
	} else if !r.Status.Signaled() {
		os.Exit(r.Status.ExitStatus())
	}
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // a core of the front would overwrite the command's
	raise(r.Status.Signal())
	os.Exit(128 + int(r.Status.Signal()))
}
