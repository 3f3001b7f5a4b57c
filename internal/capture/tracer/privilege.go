//go:build linux

package tracer

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

// GrantsPrivileges reports whether executing a file gives what the kernel withholds from a traced process.
func GrantsPrivileges(path string, file *unix.Stat_t) bool {
	if os.Geteuid() == 0 {
		return false // nothing is withheld if the tracer is root
	}
	const setgid = unix.S_ISGID | unix.S_IXGRP
	if file.Mode&unix.S_ISUID != 0 && int(file.Uid) != os.Geteuid() || file.Mode&setgid == setgid && int(file.Gid) != os.Getegid() {
		return true
	}
	size, _ := unix.Getxattr(path, "security.capability", nil) // most files have none
	return size > 0
}

// executeAgain makes a process that has just executed a file do so once more as its
// first act, with the same arguments and environment. Detached by then, it gets the
// file's privileges from the kernel as any process does. It reports whether it will.
func executeAgain(pid int) bool {
	var r registers
	if !r.read(pid) {
		return false
	}
	// The stack holds argc, the arguments and the environment.
	sp := r.stackPointer()
	argc := cursor.New(procstate.Read(procfs.Memory(pid), sp, make([]byte, 8))).U64()
	args, env := sp+8, sp+8*(argc+2)
	memory, err := os.OpenFile(procfs.Path(pid, "mem"), os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	defer memory.Close()
	name := append([]byte(executedName(pid)), 0)
	at := sp - uint64(len(name))
	if _, err := memory.WriteAt(name, int64(at)); err != nil {
		return false
	}
	_, err = memory.WriteAt(execveCode(at, args, env), int64(r.PC()))
	return err == nil
}

// executedName prefers the name that was given to execve, since the process is called after it.
func executedName(pid int) string {
	const atExecFn = 31
	self := procfs.Path(pid, "exe")
	for auxv := procfs.Read(procfs.Path(pid, "auxv"), page); len(auxv) >= 16; auxv = auxv[16:] {
		if binary.LittleEndian.Uint64(auxv) != atExecFn {
			continue
		}
		text := procstate.Read(procfs.Memory(pid), binary.LittleEndian.Uint64(auxv[8:]), make([]byte, unix.PathMax))
		name := unix.ByteSliceToString(text)
		path := procfs.Path(pid, "cwd/"+name)
		if len(name) > 0 && name[0] == '/' {
			path = procfs.Path(pid, "root"+name)
		}
		// It may name a script, or a descriptor that is now closed.
		named, _ := os.Stat(path)
		if actual, err := os.Stat(self); err == nil && os.SameFile(named, actual) {
			return name
		}
	}
	return "/proc/self/exe"
}
