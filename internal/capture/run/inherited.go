//go:build linux

package run

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// inherited is what the caller gave this process and Go's runtime has changed. The command gets it back.
type inherited struct {
	ignored, blocked signalSet
	openFiles        unix.Rlimit
}

// readInherited must come before any use of os/signal, which overwrites what the runtime remembers.
func readInherited() (i inherited, err error) {
	// Exec restores the limit before it tries the file, and nothing else tells what the limit was.
	_ = syscall.Exec("", nil, nil)
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &i.openFiles); err != nil {
		return i, err
	}
	// The runtime installs its handlers before any other code runs. It keeps the
	// old ones and the old mask, but has no call that returns them.
	var handlers [lastSignal + 1]uintptr
	if !readRuntimeVariables(map[string][]byte{"runtime.fwdSig": bytesOf(&handlers), "runtime.initSigmask": bytesOf(&i.blocked)}) {
		i.blocked = changeMask(unix.SIG_BLOCK, 0) // a stripped binary knows only what the runtime has left alone
	}
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if handlers[s] == ignore || signal.Ignored(s) || setAction(s, nil).handler == ignore {
			i.ignored |= setOf(s)
		}
	}
	return i, nil
}

func bytesOf[T any](v *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v)) }

// readRuntimeVariables finds variables by this executable's symbol table, since
// the linker refuses references to them. It reports whether it has filled them all.
func readRuntimeVariables(variables map[string][]byte) bool {
	file, err := os.Open("/proc/self/exe")
	if err != nil {
		return false
	}
	defer file.Close()
	self, err := elf.NewFile(file)
	if err != nil {
		return false
	}
	table := self.SectionByType(elf.SHT_SYMTAB)
	if table == nil {
		return false
	}
	// Parsing every symbol would double the time that run takes to start.
	strings := self.Sections[table.Link]
	image, err := unix.Mmap(int(file.Fd()), 0, int(max(table.Offset+table.Size, strings.Offset+strings.Size)), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Munmap(image) }()
	symbols, names := image[table.Offset:][:table.Size], image[strings.Offset:][:strings.Size]
	find := func(name string) (address, size uint64) {
		// Variables come last, so most of the table is never paged in.
		terminated := []byte(name + "\x00")
		for at := len(symbols) - elf.Sym64Size; at >= 0; at -= elf.Sym64Size {
			if s := symbols[at:]; bytes.HasPrefix(names[binary.LittleEndian.Uint32(s):], terminated) {
				return binary.LittleEndian.Uint64(s[8:]), binary.LittleEndian.Uint64(s[16:])
			}
		}
		return 0, 0
	}
	var bias uintptr
	if self.Type == elf.ET_DYN {
		linked, _ := find("runtime.GC")
		bias = reflect.ValueOf(runtime.GC).Pointer() - uintptr(linked)
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return false
	}
	defer memory.Close()
	for name, value := range variables {
		address, size := find(name)
		if size != uint64(len(value)) {
			return false
		}
		if _, err := memory.ReadAt(value, int64(bias)+int64(address)); err != nil {
			return false
		}
	}
	return true
}
