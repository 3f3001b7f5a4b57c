package procfs

import (
	"bytes"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Path names a file of a process or thread.
func Path(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// Read returns at most limit bytes of a file, or as many as came before the process ended.
func Read(path string, limit int64) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	text := bytes.NewBuffer(make([]byte, 0, 4096))
	_, _ = text.ReadFrom(io.LimitReader(f, limit))
	return text.Bytes()
}

// Numbers lists the pids, threads or descriptors in a folder of /proc.
func Numbers(dir string) (numbers []int) {
	entries, _ := os.ReadDir(dir) // a process that has ended has none
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// CloseInherited closes the descriptors above last that this process was given.
// Go's own are all close-on-exec.
func CloseInherited(last int) {
	for _, fd := range Numbers("/proc/self/fd") {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags == 0 && fd > last {
			unix.Close(fd)
		}
	}
}

// Status is the text of a status file.
type Status string

// ReadStatus is empty for a thread that has gone.
func ReadStatus(tid int) Status { return Status(Read(Path(tid, "status"), 1<<20)) }

// Field returns the value of a line other than the first.
func (s Status) Field(name string) string {
	_, rest, _ := strings.Cut(string(s), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// State returns the letter of a thread's state, such as 'T' for stopped, or 0 if it has gone.
func (s Status) State() byte { return (s.Field("State") + "\x00")[0] }

// Number returns the first number of a field, or 0.
func (s Status) Number(name string) int {
	n, _ := strconv.Atoi(append(strings.Fields(s.Field(name)), "")[0])
	return n
}

var limitNames = [][2]string{
	{"as", "address space"}, {"core", "core file size"}, {"cpu", "cpu time"}, {"data", "data size"}, {"fsize", "file size"},
	{"memlock", "locked memory"}, {"nofile", "open files"}, {"nproc", "processes"}, {"stack", "stack size"},
}

// HasSignal reports whether a field that is a mask of signals holds one. It is false if the thread has gone.
func (s Status) HasSignal(name string, signal int) bool {
	mask, _ := strconv.ParseUint(s.Field(name), 16, 64)
	return mask>>(signal-1)&1 != 0
}

// ParseLimits reads a limits file.
func ParseLimits(text []byte) (limits []Limit) {
	value := func(word string) uint64 {
		if n, err := strconv.ParseUint(word, 10, 64); err == nil {
			return n
		}
		return math.MaxUint64
	}
	for _, name := range limitNames {
		_, rest, _ := strings.Cut(string(text), "\nMax "+name[1])
		line, _, _ := strings.Cut(rest, "\n")
		if words := strings.Fields(line); len(words) >= 2 {
			limits = append(limits, Limit{Name: name[0], Soft: value(words[0]), Hard: value(words[1])})
		}
	}
	return limits
}
