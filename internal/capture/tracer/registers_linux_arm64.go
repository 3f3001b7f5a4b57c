package tracer

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// sysEpollWait is no call here.
const sysEpollWait = 1 << 32

// is64Bit relies on the kernel's filling fewer registers for 32-bit code.
func (r *registers) is64Bit() bool { return r.Pc != 0 }

func (r *registers) stackPointer() uint64 { return r.Sp }

func (r *registers) call() call { return call{r.Regs[8], [5]uint64(r.Regs[:5])} }

// isEntering tells the stop before a system call from the one after it.
func (r *registers) isEntering() bool { return r.Regs[7] == 0 }

// wasInterrupted is never known: the result has replaced the call's first argument, so it could not start again.
func (r *registers) wasInterrupted() bool { return false }

func (r *registers) fail(int, unix.Errno) {}

// execveCode calls execve, and exits with 126 if that fails.
func execveCode(path, args, env uint64) (code []byte) {
	const (
		load = 0x58000000 | 8<<5 // ldr from eight instructions on; each next register's value lies one further
		move = 0xd2800000
		svc  = 0xd4000001
	)
	for _, instruction := range []uint32{
		load, load + 1<<5 + 1, load + 2<<5 + 2, move | unix.SYS_EXECVE<<5 | 8, svc,
		move | 126<<5, move | unix.SYS_EXIT_GROUP<<5 | 8, svc,
	} {
		code = binary.LittleEndian.AppendUint32(code, instruction)
	}
	for _, value := range []uint64{path, args, env} {
		code = binary.LittleEndian.AppendUint64(code, value)
	}
	return code
}
