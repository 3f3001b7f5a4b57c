package unwind_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// stacks unwinds every thread, with a cache of its own.
func stacks(t testing.TB, s *procstate.Snapshot, debugDirs ...string) []unwind.Stack {
	t.Helper()
	cache := symbols.NewCache(symbols.Options{DebugDirs: debugDirs})
	t.Cleanup(func() { cache.Close() })
	space := cache.Space(s)
	var all []unwind.Stack
	for _, thread := range s.Threads {
		all = append(all, unwind.Thread(space, s, thread))
	}
	return all
}

func crash(t testing.TB, command ...string) *procstate.Snapshot {
	t.Helper()
	return coretest.Open(t, coretest.Crash(t, command...)).Snapshot
}

func inProgram(f unwind.Frame) bool {
	return f.Module != nil && filepath.Base(f.Module.Path) == "program"
}

// functions lists the names of the frames in the test's own program.
func functions(frames []unwind.Frame) []string {
	var names []string
	for _, f := range frames {
		if inProgram(f) {
			names = append(names, f.Function)
		}
	}
	return names
}

// calls lists the addresses of the frames that are on the stack.
func calls(frames []unwind.Frame) []uint64 {
	var pcs []uint64
	for _, f := range frames {
		if !f.Inlined {
			pcs = append(pcs, f.PC)
		}
	}
	return pcs
}

func describe(s unwind.Stack) string {
	var b strings.Builder
	for _, f := range s.Frames {
		fmt.Fprintf(&b, "%#x %s %s:%d (%s)\n", f.PC, f.Function, f.File, f.Line, f.Method)
	}
	fmt.Fprintf(&b, "truncated %v, fault %+v", s.Truncated, s.Fault)
	return b.String()
}

// wantWhole checks that a stack is complete and has these of the program's
// functions, in order and with none between them.
func wantWhole(t *testing.T, s unwind.Stack, want ...string) {
	t.Helper()
	got := "\n" + strings.Join(functions(s.Frames), "\n") + "\n"
	if s.Truncated || !strings.Contains(got, "\n"+strings.Join(want, "\n")+"\n") {
		t.Errorf("want a whole stack with %q, got\n%s", want, describe(s))
	}
}

// wantSame compares every thread with what another tool sees: addresses,
// inlined frames, files and lines, and also the names for which sameName holds.
func wantSame(t *testing.T, s *procstate.Snapshot, all []unwind.Stack, oracle map[int][]coretest.Frame, sameName func(unwind.Frame) bool) {
	t.Helper()
	if len(oracle) != len(all) {
		t.Fatalf("%d threads, but the other tool sees %d", len(all), len(oracle))
	}
	for i, stack := range all {
		want := slices.Clone(oracle[s.Threads[i].TID])
		var got []coretest.Frame
		for j, f := range stack.Frames {
			frame := coretest.Frame{PC: f.PC, Line: f.Line}
			if f.File != "" {
				frame.File = filepath.Base(f.File)
			}
			if sameName(f) {
				frame.Function = f.Function
			} else if j < len(want) {
				want[j].Function = ""
			}
			got = append(got, frame)
			if f.Module != nil && f.Module.Problem() != "" {
				t.Error(f.Module.Problem())
			}
		}
		for j := range want {
			want[j].Function, _, _ = strings.Cut(want[j].Function, ".") // a clone's suffix
		}
		if diff := cmp.Diff(want, got); diff != "" || stack.Truncated {
			t.Errorf("thread %d (-other tool +ours):\n%s\n%s", i, diff, describe(stack))
		}
	}
}
