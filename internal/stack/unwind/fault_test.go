package unwind_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// wild is the address that the test programs misuse, and atPC stands for that
// of the faulting instruction.
const wild, atPC = 0x1230, ^uint64(0)

func fault(number, code int, address uint64) *procstate.Signal {
	return &procstate.Signal{Number: number, Code: code, Address: address, HasAddress: true}
}

func isTrampoline(f unwind.Frame) bool { return f.Trampoline }

func TestFaults(t *testing.T) {
	segv := fault(signals.SEGV, 1, wild)
	cases := []struct {
		args      string
		fault     *procstate.Signal
		functions string
		amd64Only bool // arm64 does not trap there, or the emulator gives no address
	}{
		{"none store", nil, "store provoke main", false},
		{"none null-call", nil, "provoke main", false},
		{"none wild-call", nil, "provoke main", false},
		{"none data-call", nil, "provoke main", false},
		{"siginfo store", segv, "reraise informed store provoke main", false},
		{"plain store", segv, "reraise store provoke main", false},
		{"nested store", segv, "reraise informed nested store provoke main", false},
		{"blocked store", segv, "store provoke main", false},
		{"blocked-aside store", segv, "store provoke main", false},
		{"blocked sent", nil, "provoke main", false},
		{"siginfo null-call", fault(signals.SEGV, 1, 0), "informed provoke main", false},
		{"plain wild-call", segv, "reraise provoke main", false},
		{"siginfo bus", fault(signals.BUS, 2, 0x10000000), "informed store provoke main", true},
		{"plain bus", fault(signals.BUS, 2, 0x10000000), "reraise store provoke main", true},
		{"siginfo divide", fault(signals.FPE, 1, atPC), "informed provoke main", true},
		{"plain divide", fault(signals.FPE, 1, atPC), "reraise provoke main", true},
		{"plain illegal", fault(signals.ILL, 2, atPC), "reraise provoke main", true},
		{"siginfo sent", nil, "informed provoke main", false},
		{"plain sent", nil, "reraise provoke main", false},
		{"none alarm", nil, "give_up spin provoke main", false},
	}
	for _, compiler := range []string{"gcc", coretest.ARM64Compiler} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			program := coretest.Compile(t, compiler, "testdata/faults.c", "-O2", "-g")
			for _, c := range cases {
				if c.amd64Only && compiler != "gcc" {
					continue
				}
				t.Run(c.args, func(t *testing.T) {
					stack := stacks(t, crash(t, slices.Concat(emulator(compiler), []string{program}, strings.Fields(c.args))...))[0]
					wantWhole(t, stack, strings.Fields(c.functions)...)
					if c.fault != nil && c.fault.Address == atPC {
						c.fault = fault(c.fault.Number, c.fault.Code, stack.Frames[stack.FaultAt].PC)
					}
					wantFault(t, stack, c.fault)
				})
			}
		})
	}
}

func wantFault(t *testing.T, stack unwind.Stack, want *procstate.Signal) {
	t.Helper()
	if diff := cmp.Diff(want, stack.Fault); diff != "" {
		t.Fatalf("fault (-want +got):\n%s\n%s", diff, describe(stack))
	}
	if at := stack.FaultAt; want != nil && (at > 0 && !stack.Frames[at-1].Trampoline || slices.ContainsFunc(stack.Frames[at:], isTrampoline)) {
		t.Errorf("frame %d does not follow the outermost signal frame:\n%s", at, describe(stack))
	}
}

func TestFaultsThatLibrariesRaiseAgain(t *testing.T) {
	// A lone rank that talks to nothing but itself.
	alone := []string{"env", "UCX_TLS=self", "OMPI_MCA_btl=self", "OMPI_MCA_pml=ob1", "OMPI_MCA_ess_singleton_isolated=1"}
	for _, compiler := range []string{"mpicc.openmpi", "mpicc.mpich"} {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			program := coretest.Compile(t, compiler, "testdata/mpi.c", "-O2", "-g")
			run := slices.Concat(alone, []string{"TMPDIR=" + t.TempDir(), program})
			for function, command := range map[string][]string{"store": run, "MPI_Comm_rank": append(slices.Clip(run), "inside")} {
				s := crash(t, command...)
				if s.Signal.IsFault() {
					t.Fatalf("the library did not raise the signal again: %+v", s.Signal)
				}
				all := stacks(t, s)
				wantFault(t, all[0], fault(signals.SEGV, 1, wild))
				wantWhole(t, all[0], "main")
				if !slices.ContainsFunc(all[0].Frames[all[0].FaultAt:], func(f unwind.Frame) bool { return f.Function == function }) {
					t.Errorf("the fault is not in %s:\n%s", function, describe(all[0]))
				}
			}
		})
	}
	t.Run("gfortran", func(t *testing.T) {
		t.Parallel()
		stack := stacks(t, crash(t, coretest.Compile(t, "gfortran", "testdata/calls.f90", "-g")))[0]
		wantWhole(t, stack, languages["Fortran"].withDebug...)
		wantFault(t, stack, fault(signals.SEGV, 1, 0))
		if stack.Frames[stack.FaultAt].Function != "halo::pack_edges" {
			t.Errorf("the fault is not in pack_edges:\n%s", describe(stack))
		}
	})
}

func TestSignalFrameAndVDSOAreThoseOfEUStack(t *testing.T) {
	t.Parallel()
	program := coretest.Compile(t, "gcc", "testdata/faults.c", "-O2", "-g")
	core := coretest.Crash(t, program, "siginfo", "vdso")
	s := coretest.Open(t, core).Snapshot
	all := stacks(t, s)
	wantSame(t, s, all, coretest.EUStack(t, program, core), inProgram)
	if frames, at := all[0].Frames, all[0].FaultAt; !frames[at].Module.IsVDSO() || frames[at+1].Method != unwind.ByCFI {
		t.Errorf("want a fault in the vDSO, left by its own tables:\n%s", describe(all[0]))
	}
}

func TestOverflowKeepsBothEnds(t *testing.T) {
	t.Parallel()
	program := coretest.Compile(t, "gcc", "testdata/faults.c", "-O0", "-g")
	for _, handler := range []string{"none", "siginfo"} {
		const limit = 8 << 20
		stack := stacks(t, crash(t, "sh", "-c", `ulimit -S -s 8192 && exec "$0" "$1" overflow`, program, handler))[0]
		wantWhole(t, stack, "recurse", "recurse", "provoke", "main")
		const frameSize = 64
		if depth := stack.Omitted + len(stack.Frames); len(stack.Frames) > 300 || depth > limit/frameSize+20 || depth < limit/frameSize*9/10 {
			t.Errorf("%d frames kept and %d omitted, of about %d", len(stack.Frames), stack.Omitted, limit/frameSize)
		}
		if stack.Frames[stack.OmittedAt].Function != "recurse" || stack.Frames[stack.FaultAt].Function != "recurse" || (stack.Fault != nil) != (handler != "none") {
			t.Errorf("omitted at %d, fault at %d:\n%s", stack.OmittedAt, stack.FaultAt, describe(stack))
		}
	}
}
