//go:build linux

package run

import (
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// stopSignals are those that stop a process, and that it can catch.
var stopSignals = setOf(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)

// siginfo is the kernel's.
type siginfo struct {
	number, _, code, _ int32
	sender             int32 // unless code is positive, which means the kernel
	_                  [108]byte
}

// caught is a signal that the front has got.
type caught struct {
	siginfo
	time time.Time
}

func (c *caught) signal() syscall.Signal { return syscall.Signal(c.number) }

// caughtPipe is the descriptor to which the handler writes each siginfo.
var caughtPipe int32 //nolint:unused // only assembly reads it

// handlerAddress returns the handler, which is in assembly. os/signal will not do: it does
// not tell the sender, merges real-time signals, and keeps some signals for the runtime.
func handlerAddress() uintptr

// catcher receives the signals that are sent to the front.
type catcher struct {
	incoming chan caught
	action   action
}

// newCatcher catches every signal but stopSignals, for as long as the process lives.
func newCatcher() (*catcher, error) {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(pipe[1], true); err != nil {
		return nil, err
	}
	runtimes := setAction(unix.SIGSEGV, nil)
	c := &catcher{incoming: make(chan caught, 512), action: runtimes} // its flags and its way to return suit any handler
	caughtPipe, c.action.handler = int32(pipe[1]), handlerAddress()
	c.catch(allSignals &^ stopSignals)
	go func() {
		// What the caller has blocked needs a thread that takes it.
		runtime.LockOSThread()
		changeMask(unix.SIG_SETMASK, 0)
		for self := unix.Getpid(); ; {
			var info siginfo
			if _, err := unix.Read(pipe[0], bytesOf(&info)); err != nil {
				continue // it was interrupted
			}
			switch s := syscall.Signal(info.number); {
			case info.code > 0 && signals.IsFault(int(s)):
				setAction(s, &runtimes) // the fault is the front's own, and will come again
			case info.code > 0 && s == unix.SIGCHLD:
			case info.code <= 0 && int(info.sender) == self: // the runtime's SIGURG, or a write's SIGPIPE
			default:
				c.incoming <- caught{info, time.Now()}
			}
		}
	}()
	return c, nil
}

// catch returns the function that undoes it.
func (c *catcher) catch(set signalSet) (restore func()) {
	former := map[syscall.Signal]action{}
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if set.has(s) {
			former[s] = setAction(s, &c.action)
		}
	}
	return func() {
		for s, a := range former {
			setAction(s, &a)
		}
	}
}
