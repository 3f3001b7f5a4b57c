package unwind_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// builds crosses optimisation, frame pointers and debug information.
func builds() []string {
	var all []string
	for _, optimise := range []string{"-O0", "-O2"} {
		for _, pointer := range []string{"-fomit-frame-pointer", "-fno-omit-frame-pointer"} {
			for _, debug := range []string{"-g", "-g0"} {
				all = append(all, optimise+" "+pointer+" "+debug)
			}
		}
	}
	return all
}

type language struct {
	compiler, source, flags string
	more                    []string // builds beyond the usual
	withDebug, without      []string // the faulting thread's functions
}

var languages = map[string]language{
	"C": {
		compiler: "gcc", source: "testdata/calls.c", flags: "-pthread",
		more: []string{
			"-O2 -gdwarf-2", "-O2 -gdwarf-4", "-O2 -gdwarf-5 -gdwarf64", "-O2 -g -gz", "-O2 -g -gz=zlib-gnu",
			"-O2 -g -no-pie", "-O2 -g -Wl,-z,noseparate-code", "-O2 -g -ffunction-sections -Wl,--gc-sections",
			"-O2 -g -fno-asynchronous-unwind-tables", "-O2 -g -Wl,--no-eh-frame-hdr",
		},
		withDebug: []string{"store", "pack", "compare", "sort", "work"},
		without:   []string{"compare", "sort", "work"},
	},
	"C++": {
		compiler: "g++", source: "testdata/calls.cc",
		more: []string{"-O2 -gdwarf-4", "-O2 -g -fdebug-types-section"},
		withDebug: []string{
			"mesh::Grid<int>::set", "mesh::Grid<int>::operator<<", "mesh::(anonymous namespace)::fill",
			"mesh::Solver::step::{lambda}::operator()", "mesh::Solver::step", "main",
		},
		without: []string{"mesh::Grid<int>::operator<<", "mesh::Solver::step::{lambda}::operator()", "mesh::Solver::step", "main"},
	},
	"Fortran": {
		compiler: "gfortran", source: "testdata/calls.f90", flags: "-fno-inline -fno-backtrace",
		more:      []string{"-O2 -gdwarf-4", "-O2 -g -finline"},
		withDebug: []string{"halo::pack_edges", "exchange", "tidesim::advance", "tidesim", "main"},
		without:   []string{"halo::pack_edges", "exchange_", "advance", "MAIN__", "main"},
	},
}

func TestFramesAreThoseOfEUStack(t *testing.T) {
	for name, l := range languages {
		for _, build := range append(builds(), l.more...) {
			t.Run(name+" "+build, func(t *testing.T) {
				t.Parallel()
				program := coretest.Compile(t, l.compiler, l.source, strings.Fields(l.flags+" "+build)...)
				core := coretest.Crash(t, program)
				s := coretest.Open(t, core).Snapshot
				all := stacks(t, s)
				oracle := coretest.EUStack
				if name == "C++" && strings.HasPrefix(build, "-O0") && strings.HasSuffix(build, "-g") {
					oracle = coretest.GDB // eu-stack loses the lambda's frame
				}
				// Only C has names that every tool spells alike.
				wantSame(t, s, all, oracle(t, program, core), func(f unwind.Frame) bool { return name == "C" && inProgram(f) })
				if strings.HasSuffix(build, "-g0") {
					wantWhole(t, all[0], l.without...)
				} else {
					wantWhole(t, all[0], l.withDebug...)
				}
			})
		}
	}
}

func TestFramesAreThoseOfGDB(t *testing.T) {
	builds := map[string][]string{
		"gcc": {"-O2 -g", "-O2 -g -static", "-O2 -g -static-pie", "-O2 -s", "-O2 -static -s", "-O2 -g -flto", "-O2 -g -Wl,--compress-debug-sections=zstd"},
		coretest.ARM64Compiler: append(builds(),
			"-O2 -g -static", "-O2 -s", "-O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables"),
	}
	for compiler, builds := range builds {
		for _, build := range builds {
			t.Run(compiler+" "+build, func(t *testing.T) {
				t.Parallel()
				flags := strings.Fields("-pthread " + build)
				if compiler == coretest.ARM64Compiler {
					flags = append(flags, "-no-pie") // gdb cannot place a PIE in the emulator's core
				}
				program := coretest.Compile(t, compiler, "testdata/calls.c", flags...)
				core := coretest.Crash(t, append(emulator(compiler), program)...)
				s := coretest.Open(t, core).Snapshot
				static := strings.Contains(build, "-static")
				wantSame(t, s, stacks(t, s), coretest.GDB(t, program, core), func(f unwind.Frame) bool {
					return inProgram(f) && (!static || f.File != "")
				})
				if !slices.ContainsFunc(stacks(t, s)[0].Frames, inProgram) {
					t.Error("no frame is in the program")
				}
			})
		}
	}
}

func emulator(compiler string) []string {
	if compiler == coretest.ARM64Compiler {
		return []string{"qemu-aarch64", "-cpu", "max,pauth-impdef=on"}
	}
	return nil
}

func TestSignedReturnAddresses(t *testing.T) {
	t.Parallel()
	program := coretest.Compile(t, coretest.ARM64Compiler, "testdata/calls.c", "-O2", "-g", "-pthread", "-mbranch-protection=pac-ret+leaf")
	// A signature has seven bits, so now and then all of a stack's are zero.
	signed := func(f unwind.Frame) bool { return f.PC>>48 != 0 }
	var s *procstate.Snapshot
	for tries := 0; s == nil || !slices.ContainsFunc(stacks(t, s)[0].Frames, signed); tries++ {
		if tries == 3 {
			t.Fatal("the emulator signed no return address")
		}
		s = crash(t, append(emulator(coretest.ARM64Compiler), program)...)
		s.PointerAuthMask = 1 << 63
	}
	for _, s.PointerAuthMask = range []uint64{0, 0x7f << 48} {
		wantWhole(t, stacks(t, s)[0], languages["C"].withDebug...)
	}
}
