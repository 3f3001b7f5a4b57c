//go:build linux

package tracer

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// need is why a program may use ptrace.
type need int

const (
	needsNothing need = iota
	needsLeakCheck
	needsPtrace
)

func (n need) remedy() string {
	if n == needsLeakCheck {
		return "; LSAN_OPTIONS=detect_leaks=0 keeps it traced"
	}
	return ""
}

// leakCheckers are parts of the names of the libraries that hold LeakSanitizer.
var leakCheckers = []string{"libasan.so", "liblsan.so", "libhwasan.so", "libclang_rt.asan", "libclang_rt.hwasan"}

// fileVersion identifies the content of a file.
type fileVersion struct {
	device, inode uint64
	changed       unix.Timespec
}

// needOf judges a process that has just executed a file, and has not yet loaded its libraries.
func (t *Tracer) needOf(pid int, file *unix.Stat_t, env journal.Strings) need {
	version := fileVersion{file.Dev, file.Ino, file.Ctim}
	n, known := t.needs[version]
	if !known {
		if len(t.needs) > 4096 {
			clear(t.needs)
		}
		n = needOfFile(procfs.Path(pid, "exe"))
		t.needs[version] = n
	}
	if n == needsNothing && namesLeakChecker(env.Get("LD_PRELOAD")) {
		n = needsLeakCheck
	}
	// ASAN_OPTIONS proves nothing, as LeakSanitizer alone ignores it.
	if n == needsLeakCheck && turnsLeakCheckOff(env.Get("LSAN_OPTIONS")) {
		return needsNothing
	}
	return n
}

func namesLeakChecker(text string) bool {
	return slices.ContainsFunc(leakCheckers, func(name string) bool { return strings.Contains(text, name) })
}

func turnsLeakCheckOff(options string) (off bool) {
	for _, option := range strings.FieldsFunc(options, func(r rune) bool { return strings.ContainsRune(":, \t\n", r) }) {
		if value, ok := strings.CutPrefix(option, "detect_leaks="); ok {
			off = value == "0" || value == "false" || value == "no"
		}
	}
	return off
}

func needOfFile(path string) need {
	file, err := os.Open(path)
	if err != nil {
		return needsNothing
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	if err != nil {
		return needsNothing
	}
	// A sanitizer that is linked statically starts from .preinit_array, which few other programs have.
	if program.SectionByType(elf.SHT_PREINIT_ARRAY) != nil && holds(program.Section(".rodata"), "LeakSanitizer") {
		return needsLeakCheck
	}
	if names := program.Section(".dynstr"); holds(names, leakCheckers...) {
		return needsLeakCheck
	} else if holds(names, "\x00ptrace\x00") {
		return needsPtrace
	}
	return needsNothing
}

// holds searches a section of any size for short texts.
func holds(s *elf.Section, texts ...string) bool {
	if s == nil || s.ReaderAt == nil {
		return false
	}
	const step, overlap = 256 << 10, 64
	window := make([]byte, min(s.Size, step+overlap))
	for at := int64(0); ; at += step {
		n, err := io.ReadFull(io.NewSectionReader(s, at, int64(len(window))), window)
		if slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(window[:n], []byte(text)) }) {
			return true
		} else if err != nil || n < step+overlap {
			return false
		}
	}
}
