package corefile_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/test/coretest"
)

func compile(t testing.TB, flags ...string) string {
	return coretest.Compile(t, "gcc", "testdata/process.c", append(flags, "-pthread")...)
}

// smallCore keeps the second thread's stack, and so the core, small.
func smallCore(t testing.TB) []byte {
	return coretest.Read(t, coretest.Crash(t, "sh", "-c", `ulimit -S -s 128 && exec env -i "$0"`, compile(t, "-static")))
}

func open(data []byte) (*corefile.Core, error) {
	return corefile.Open(bytes.NewReader(data), int64(len(data)))
}

func TestProcessFacts(t *testing.T) {
	program := compile(t)
	c := coretest.Open(t, coretest.Crash(t, program))
	s := c.Snapshot
	got := []any{c.ProcessGroup, int(c.UID), c.Command, c.Executable, c.Secure, c.Missing, *s.Signal, len(s.Threads), s.Taken.IsZero()}
	want := []any{
		syscall.Getpgrp(), os.Getuid(), "program", program, false, int64(0),
		procstate.Signal{Number: signals.SEGV, Code: 1, Address: 0x1230, HasAddress: true}, 2, false,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
	if _, err := os.Stat(fmt.Sprintf("/proc/self/task/%d", c.PPID)); err != nil {
		t.Errorf("the parent %d is no thread of this process: %v", c.PPID, err)
	}
	if s.Threads[0].TID == c.PID || s.Threads[1].TID != c.PID {
		t.Errorf("threads %d and %d of process %d: want the faulting one first", s.Threads[0].TID, s.Threads[1].TID, c.PID)
	}
}

func TestStringsAreThoseAtTheStart(t *testing.T) {
	native := compile(t)
	small := []string{"REMOVED=1", "CHANGED=first", "PMI_RANK=7", "EMPTY="}
	large := slices.Clone(small)
	for i := range 5000 {
		large = append(large, fmt.Sprintf("V%d=%s", i, strings.Repeat("x", 100)))
	}
	for name, c := range map[string]struct{ environment, args, want []string }{
		"edited":          {small, []string{native, "input", "", "-v", "A=B"}, small},
		"large":           {large, []string{native}, large},
		"empty":           {nil, []string{native}, []string{}},
		"static":          {small, []string{compile(t, "-static")}, small},
		"cut up in place": {[]string{"CUT=a:b", "PMI_RANK=7"}, []string{native, "x"}, []string{"CUT=a", "PMI_RANK=7"}},
	} {
		t.Run(name, func(t *testing.T) {
			core := coretest.Open(t, coretest.Crash(t, slices.Concat([]string{"env", "-i"}, c.environment, c.args)...))
			args, environment, err := core.Strings()
			if diff := cmp.Diff([][]string{c.args, c.want}, [][]string{args, environment}); diff != "" || err != nil {
				t.Errorf("from the core: %v (-want +got):\n%s", err, diff)
			}

			// A sample has the bytes from sp up, and nothing that locates the strings.
			s := core.Snapshot
			sp, _ := s.Threads[1].Registers.Get(s.Arch.SP())
			stack := make([]byte, 1<<20)
			stack = stack[:s.Memory.ReadMemory(sp, stack)]
			args, environment, err = procstate.Strings(procstate.Segment{Address: sp, Data: stack})
			if diff := cmp.Diff([][]string{c.args, c.want}, [][]string{args, environment}); diff != "" || err != nil {
				t.Errorf("from a sample: %v (-want +got):\n%s", err, diff)
			}
			if _, _, err := procstate.Strings(procstate.Segment{Address: sp, Data: stack[:256]}); !errors.Is(err, procstate.ErrNoStrings) {
				t.Errorf("from a sample that ends early: %v", err)
			}
		})
	}
}

func TestCoreWithoutFileNote(t *testing.T) {
	program := coretest.Compile(t, coretest.ARM64Compiler, "testdata/process.c", "-pthread")
	c := coretest.Open(t, coretest.Crash(t, "env", "PMI_RANK=7", "qemu-aarch64", program, "input"))
	hasLibc := slices.ContainsFunc(c.Snapshot.Mappings, func(m procstate.Mapping) bool { return strings.HasSuffix(m.Path, "/libc.so.6") })
	if c.Snapshot.Arch != procstate.ARM64 || c.Executable != program || !hasLibc {
		t.Errorf("%s core of %q with mappings %+v", c.Snapshot.Arch, c.Executable, c.Snapshot.Mappings)
	}
	if args, environment, err := c.Strings(); !slices.Equal(args, []string{program, "input"}) || !slices.Contains(environment, "PMI_RANK=7") {
		t.Errorf("arguments %q and %d variables: %v", args, len(environment), err)
	}
}

func TestOtherFilesAreNotCores(t *testing.T) {
	for _, data := range [][]byte{nil, []byte("core values\n"), make([]byte, 4096), coretest.Read(t, compile(t))} {
		if _, err := open(data); !errors.Is(err, corefile.ErrNotCore) {
			t.Errorf("%.16q: %v", data, err)
		}
	}
}

func TestTruncatedCore(t *testing.T) {
	data := smallCore(t)
	c, err := open(data[:len(data)/2])
	if err != nil {
		t.Fatal(err)
	}
	if want := int64(len(data) - len(data)/2); c.Missing != want || len(c.Snapshot.Threads) != 2 {
		t.Errorf("%d bytes missing and %d threads, want %d and 2", c.Missing, len(c.Snapshot.Threads), want)
	}
	if _, _, err := c.Strings(); !errors.Is(err, procstate.ErrNoStrings) {
		t.Errorf("strings without a stack: %v", err)
	}
	if _, err := open(data[:200]); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a core without its notes: %v", err)
	}
}

// checkCore checks what a snapshot promises, whatever it was made from.
func checkCore(t *testing.T, data []byte) {
	c, err := open(data)
	if err != nil {
		return
	}
	if args, _, err := c.Strings(); err != nil && args != nil || len(c.Snapshot.Threads) == 0 || c.Missing < 0 {
		t.Fatalf("%d threads, %d bytes missing, arguments %q with error %v", len(c.Snapshot.Threads), c.Missing, args, err)
	}
	var end uint64
	for _, m := range c.Snapshot.Mappings {
		if m.Start < end || m.End <= m.Start {
			t.Fatalf("mapping %+v follows one that ends at %#x", m, end)
		}
		end = m.End
		c.Snapshot.Memory.ReadMemory(m.End-8, make([]byte, 16))
	}
}

func TestCorruptCores(t *testing.T) {
	data, random := smallCore(t), rand.New(rand.NewPCG(1, 1))
	for _, part := range [][]byte{data[:64], data[:4096], data[len(data)-16<<10:]} {
		for range 1000 {
			restore := coretest.Corrupt(random, part)
			checkCore(t, data)
			restore()
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(smallCore(f)[:8<<10])
	f.Fuzz(checkCore)
}
