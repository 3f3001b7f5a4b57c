//go:build linux

package run

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The child of a fork has none of the runtime's threads. What runs in it is marked
// nosplit, allocates nothing and only makes system calls.

//go:nosplit
//go:norace
func raw(number, a, b, c, d uintptr) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(number, a, b, c, d, 0, 0)
	return result, errno
}

// fork returns 0 in the child, where all signals are blocked. The caller's thread must be locked.
//
//go:nosplit
//go:norace
func fork() (int, syscall.Errno) {
	mask := changeMask(unix.SIG_SETMASK, allSignals)
	pid, errno := raw(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0)
	if pid != 0 {
		changeMask(unix.SIG_SETMASK, mask)
	}
	return int(pid), errno
}

// child becomes the command. syscall.ForkExec cannot leave it every signal as the caller had it.
type child struct {
	inherited
	path, shell     *byte
	args, shellArgs []*byte
	env             []*byte
	// The child writes a byte to its own end when it may be traced, and later any error.
	// It executes when the front has shut its end for writing.
	frontEnd, ownEnd uintptr
	errno            syscall.Errno
}

// spawn starts a command with every descriptor that the front was given. Before the process executes
// anything, spawn calls forked at once, and traceable when a tracer may attach.
func spawn(path string, args, env []string, i inherited, forked, traceable func(pid int)) error {
	c := &child{inherited: i}
	var errs [5]error
	c.path, errs[0] = syscall.BytePtrFromString(path)
	c.shell, errs[1] = syscall.BytePtrFromString("/bin/sh")
	c.args, errs[2] = syscall.SlicePtrFromStrings(args)
	c.shellArgs, errs[3] = syscall.SlicePtrFromStrings(append([]string{"sh", path}, args[1:]...))
	c.env, errs[4] = syscall.SlicePtrFromStrings(env)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	end := os.NewFile(uintptr(pair[0]), "command")
	defer end.Close()
	c.frontEnd, c.ownEnd = uintptr(pair[0]), uintptr(pair[1])
	pid, errno := c.start()
	if unix.Close(pair[1]); errno != 0 {
		return errno
	}
	forked(pid)
	_, _ = end.Read(make([]byte, 1)) // the child may have been killed
	traceable(pid)
	_ = unix.Shutdown(pair[0], unix.SHUT_WR)
	if n, _ := end.Read(bytesOf(&errno)); n > 0 {
		wait(pid)
		return errno
	}
	return nil
}

//go:nosplit
//go:norace
func (c *child) start() (int, syscall.Errno) {
	if pid, errno := fork(); pid != 0 {
		return pid, errno
	}
	_, _ = raw(unix.SYS_CLOSE, c.frontEnd, 0, 0, 0)
	// Under Yama only an ancestor may attach unasked. Without Yama this fails, and is not needed.
	_, _ = raw(unix.SYS_PRCTL, unix.PR_SET_PTRACER, ^uintptr(0), 0, 0)
	_, _ = raw(unix.SYS_WRITE, c.ownEnd, uintptr(unsafe.Pointer(&c.errno)), 1, 0)
	_, _ = raw(unix.SYS_READ, c.ownEnd, uintptr(unsafe.Pointer(&c.errno)), 1, 0)
	_, _ = raw(unix.SYS_PRCTL, unix.PR_SET_PTRACER, 0, 0, 0)
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		setAction(s, &action{handler: uintptr(c.ignored >> (s - 1) & ignore)})
	}
	_, _ = raw(unix.SYS_PRLIMIT64, 0, unix.RLIMIT_NOFILE, uintptr(unsafe.Pointer(&c.openFiles)), 0)
	changeMask(unix.SIG_SETMASK, c.blocked)
	env := uintptr(unsafe.Pointer(unsafe.SliceData(c.env)))
	_, c.errno = raw(unix.SYS_EXECVE, uintptr(unsafe.Pointer(c.path)), uintptr(unsafe.Pointer(unsafe.SliceData(c.args))), env, 0)
	if c.errno == unix.ENOEXEC { // a script without #!
		_, c.errno = raw(unix.SYS_EXECVE, uintptr(unsafe.Pointer(c.shell)), uintptr(unsafe.Pointer(unsafe.SliceData(c.shellArgs))), env, 0)
	}
	_, _ = raw(unix.SYS_WRITE, c.ownEnd, uintptr(unsafe.Pointer(&c.errno)), unsafe.Sizeof(c.errno), 0)
	for {
		_, _ = raw(unix.SYS_EXIT_GROUP, 127, 0, 0, 0)
	}
}
