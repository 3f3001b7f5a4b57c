//go:build linux

package run

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// senderLag is how long a sender that signals one process after another, as Slurm
// can, gets to come from the front to the monitor.
const senderLag = 50 * time.Millisecond

// monitor is a child of the front that blocks all signals and stays in the command's process group.
// A signal that reaches it too went to the whole process group or tree, so the command needs
// no copy. The kernel signals a group's newest member first, and so the monitor before the front.
//
// It also continues a front that has stopped with the command, when only the command is continued.
type monitor struct {
	pid    int
	socket int

	// The rest is for its own process.
	front     uintptr
	stat      uintptr // the command's file in /proc
	others    []int   // descriptors that it must not hold
	name      [16]byte
	arguments []byte // the front's own, which come before the command's
	question  question
	answer    siginfo
	line      [128]byte
}

// question asks for one of some pending signals, or says whether the front is stopping.
type question struct {
	signals  signalSet
	wait     unix.Timespec
	stopping bool
}

// newMonitor returns nil if it cannot start one. A nil monitor has seen no signal.
func newMonitor(command, commandWords int) *monitor {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(pair[1])
	stat, _ := unix.Open(procfs.Path(command, "stat"), unix.O_RDONLY|unix.O_CLOEXEC, 0) // without it, the command seems to run
	defer unix.Close(stat)
	w := &monitor{socket: pair[1], front: uintptr(os.Getpid()), stat: uintptr(stat), others: procfs.Numbers("/proc/self/fd")}
	// pkill must not take it for the front, or the signal would reach no command. os.Args is the kernel's own copy.
	copy(w.name[:], "run-monitor")
	size := 0
	for _, word := range os.Args[:max(len(os.Args)-commandWords, 0)] {
		size += len(word) + 1
	}
	w.arguments = unsafe.Slice(unsafe.StringData(os.Args[0]), size)
	pid, errno := w.start()
	if errno != 0 {
		unix.Close(pair[0])
		return nil
	}
	w.pid, w.socket = pid, pair[0]
	return w
}

// close ends the monitor. The front need not stay until it has gone.
func (w *monitor) close() {
	if w != nil {
		unix.Close(w.socket)
		_ = unix.Kill(w.pid, unix.SIGCONT) // it has not been waited for, so the pid is its own
		go wait(w.pid)
	}
}

// hasToo reports whether the sender of a signal has sent it to the monitor as well.
func (w *monitor) hasToo(c *caught) bool {
	wait := unix.NsecToTimespec(max(senderLag-time.Since(c.time), 0).Nanoseconds())
	answer, _ := w.ask(question{signals: setOf(c.signal()), wait: wait})
	return answer.number == c.number && answer.sender == c.sender
}

// watch says whether the front is about to stop, and reports whether the monitor has heard.
func (w *monitor) watch(stopping bool) bool {
	_, heard := w.ask(question{stopping: stopping})
	return heard
}

func (w *monitor) ask(q question) (answer siginfo, ok bool) {
	if w == nil || unix.Send(w.socket, bytesOf(&q), unix.MSG_NOSIGNAL) != nil {
		return answer, false
	}
	for {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.socket), Events: unix.POLLIN}}, 100); n > 0 {
			n, _ = unix.Read(w.socket, bytesOf(&answer))
			return answer, n > 0
		}
		if procfs.ReadStatus(w.pid).State() == 'T' { // with its group, of which only the front was continued
			_ = unix.Kill(w.pid, unix.SIGCONT)
			defer w.ask(question{signals: setOf(unix.SIGCONT)})
		}
	}
}

//go:nosplit
//go:norace
func (w *monitor) start() (int, syscall.Errno) {
	if pid, errno := fork(); pid != 0 {
		return pid, errno
	}
	for _, fd := range w.others {
		if fd != w.socket && uintptr(fd) != w.stat {
			_, _ = raw(unix.SYS_CLOSE, uintptr(fd), 0, 0, 0)
		}
	}
	_, _ = raw(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&w.name)), 0, 0)
	for i := range w.arguments {
		w.arguments[i] = w.name[min(i, len(w.name)-1)]
	}
	for q := &w.question; ; {
		for q.stopping && !w.isAsked() {
			if !w.commandIsStopped() {
				_, _ = raw(unix.SYS_KILL, w.front, uintptr(unix.SIGCONT), 0, 0)
			}
		}
		if n, _ := raw(unix.SYS_READ, uintptr(w.socket), uintptr(unsafe.Pointer(q)), unsafe.Sizeof(*q), 0); n != unsafe.Sizeof(*q) {
			_, _ = raw(unix.SYS_EXIT_GROUP, 0, 0, 0, 0)
		}
		w.answer.number = 0
		_, _ = raw(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&q.signals)), uintptr(unsafe.Pointer(&w.answer)), uintptr(unsafe.Pointer(&q.wait)), 8)
		_, _ = raw(unix.SYS_WRITE, uintptr(w.socket), uintptr(unsafe.Pointer(&w.answer)), unsafe.Sizeof(w.answer), 0)
	}
}

// isAsked waits a moment. The kernel tells only a parent that a process was continued, so the monitor has to look.
//
//go:nosplit
//go:norace
func (w *monitor) isAsked() bool {
	socket, pause := unix.PollFd{Fd: int32(w.socket), Events: unix.POLLIN}, unix.Timespec{Nsec: 100e6}
	n, _ := raw(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&socket)), 1, uintptr(unsafe.Pointer(&pause)), 0)
	return n == 1
}

//go:nosplit
//go:norace
func (w *monitor) commandIsStopped() bool {
	n, _ := raw(unix.SYS_PREAD64, w.stat, uintptr(unsafe.Pointer(&w.line)), uintptr(len(w.line)), 0)
	for i := int(n) - 3; i >= 0; i-- {
		if w.line[i] == ')' { // the state follows the name
			return w.line[i+2] == 'T' || w.line[i+2] == 't'
		}
	}
	return false
}
