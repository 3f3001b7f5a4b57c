//go:build linux

package tracer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const arch = procstate.Arch(runtime.GOARCH)

// OnOwnThread runs f on a thread that ends with it. Tracing belongs to a thread,
// so the kernel then lets go of whatever f traced, stopped or not.
func OnOwnThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if runtime.LockOSThread(); unix.Gettid() != os.Getpid() {
			f()
			return
		}
		// The main thread never ends. While it is taken, another must serve.
		OnOwnThread(f)
		runtime.UnlockOSThread()
	}()
	<-done
}

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// ask is for the requests to a stopped thread that each stop needs. They return at once, so Go's scheduler need
// not know of them. It would hand the tracer's work to another thread whenever the resumed one took the CPU.
//
//go:uintptrescapes
func ask(request, tid int, address, data uintptr) bool {
	_, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0)
	return errno == 0
}

// seize names the cause of a refusal. Unlike PTRACE_ATTACH it sends no signal,
// so a tracer that dies leaves nothing stopped.
func seize(tid, options int) error {
	err := ptrace(unix.PTRACE_SEIZE, tid, uintptr(options))
	if err == nil || errors.Is(err, unix.ESRCH) {
		return err
	}
	status := procfs.ReadStatus(tid)
	scope := strings.TrimSpace(string(procfs.Read("/proc/sys/kernel/yama/ptrace_scope", 16)))
	switch other := status.Number("TracerPid"); {
	case status == "" || status.Field("VmSize") == "":
		return unix.ESRCH // it is a zombie
	case other != 0:
		return fmt.Errorf("it is already traced by pid %d (a debugger, or jobcrash run)", other)
	case status.Number("Uid") != os.Getuid() && os.Getuid() != 0:
		return fmt.Errorf("it belongs to uid %d", status.Number("Uid"))
	case scope > "1" || scope == "1" && options == 0:
		return &YamaError{scope}
	}
	return fmt.Errorf("ptrace: %w; a container's seccomp profile may forbid it, or the program is setuid", err)
}

// YamaError says that the kernel's policy forbids attaching.
type YamaError struct{ Scope string }

func (e *YamaError) Error() string { return "kernel.yama.ptrace_scope is " + e.Scope }

// readThread returns false if the thread was killed meanwhile, or runs 32-bit code.
func readThread(tid int) (t corefile.RawThread, ok bool) {
	read := func(set uintptr) []byte {
		data := make([]byte, 1024)
		v := unix.Iovec{Base: &data[0], Len: uint64(len(data))}
		if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGSET, uintptr(tid), set, uintptr(unsafe.Pointer(&v)), 0, 0); errno != 0 {
			return nil
		}
		return data[:v.Len]
	}
	const general, floating = 1, 2
	t = corefile.RawThread{TID: tid, General: read(general), Floating: read(floating)}
	if arch == procstate.ARM64 {
		t.ThreadPointer, t.SignatureMasks = read(unix.NT_ARM_TLS), read(unix.NT_ARM_PAC_MASK)
	}
	return t, len(t.General) >= 27*8
}

// systemCall returns the number of the call that a thread is in.
func systemCall(t corefile.RawThread) uint64 {
	return (*registers)(unsafe.Pointer(&t.General[0])).call().number // the kernel has one layout for both
}

// siginfo is the kernel's.
type siginfo [128]byte

func readSiginfo(tid int) *siginfo {
	info := new(siginfo)
	// If the thread was killed meanwhile, it stays zero.
	ask(unix.PTRACE_GETSIGINFO, tid, 0, uintptr(unsafe.Pointer(info)))
	return info
}

// wasKilled reports whether a thread that had stopped is at its last stop, or on its way there.
func wasKilled(tid int) bool {
	s := readSiginfo(tid).signal()
	return s.Number == 0 || s.Number == int(unix.SIGTRAP) && s.Code>>8 == unix.PTRACE_EVENT_EXIT
}

func (i *siginfo) signal() *procstate.Signal {
	s, _ := procstate.ParseSiginfo(i[:])
	return &s
}

// sender returns the pid that sent the signal, or 0 for the kernel.
func (i *siginfo) sender() int {
	if i.signal().Code > 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint32(i[16:]))
}

// registers are the general ones of a stopped thread.
type registers struct{ unix.PtraceRegs }

// call is a system call.
type call struct {
	number uint64
	args   [5]uint64
}

// read returns false if the thread was killed meanwhile, or runs 32-bit code.
func (r *registers) read(tid int) bool {
	return unix.PtraceGetRegs(tid, &r.PtraceRegs) == nil && r.is64Bit()
}

// fail sets the result of the call that a thread is leaving.
func (r *registers) fail(tid int, errno unix.Errno) {
	*r.result() = -uint64(errno)
	_ = unix.PtraceSetRegs(tid, &r.PtraceRegs) // it may have been killed
}

func (r *registers) wasInterrupted() bool { return -*r.result() == uint64(unix.EINTR) }
