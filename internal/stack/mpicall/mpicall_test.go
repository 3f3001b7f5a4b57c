//go:build linux && amd64

package mpicall

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// stop is a process in MPI_Send, without the registers that hold the arguments.
type stop struct {
	space    *symbols.Space
	snapshot *procstate.Snapshot
	state    procstate.Thread
	truth    [6]uint64
}

func (s stop) stack() unwind.Stack { return unwind.Thread(s.space, s.snapshot, s.state) }

// eachStop compiles and runs a generated program.
func eachStop(t *testing.T, source, command string, visit func(stop)) {
	program := filepath.Join(t.TempDir(), "program")
	words := strings.Fields(command)
	compile := exec.Command(words[0], append(words[1:], "-w", "-fwrapv", "-xc", "-", "-o", program)...)
	compile.Stdin = strings.NewReader(source)
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	process, err := os.StartProcess(program, []string{program}, &os.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = process.Kill() }() // it has usually ended
	cache := symbols.NewCache(symbols.Options{NoDWARF: true})
	defer func() { _ = cache.Close() }() // nothing was written
	s := stop{snapshot: &procstate.Snapshot{Arch: procstate.AMD64, Memory: procfs.Memory(process.Pid)}}
	for started := false; ; started = true {
		var status syscall.WaitStatus
		var r syscall.PtraceRegs
		if _, err := syscall.Wait4(process.Pid, &status, 0, nil); err == nil && status.Exited() {
			return
		} else if err != nil || status.StopSignal() != syscall.SIGTRAP || syscall.PtraceGetRegs(process.Pid, &r) != nil {
			t.Fatalf("the program has the status %#x (%v)", status, err)
		}
		if started {
			if s.space == nil {
				for _, m := range procfs.ReadRegions(process.Pid, "maps") {
					if strings.HasPrefix(m.Path, "/") && m.Modes[2] == 'x' {
						s.snapshot.Mappings = append(s.snapshot.Mappings, procstate.Mapping{Start: m.Start, End: m.End, Offset: m.Offset, Path: m.Path})
					}
				}
				s.space = cache.Space(s.snapshot)
			}
			for n, value := range map[int]uint64{3: r.Rbx, 6: r.Rbp, 7: r.Rsp, 12: r.R12, 13: r.R13, 14: r.R14, 15: r.R15, 16: r.Rip} {
				s.state.Registers.Set(n, value)
			}
			s.truth = [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.Rcx, r.R8, r.R9}
			visit(s)
		}
		if err := syscall.PtraceCont(process.Pid, 0); err != nil {
			t.Fatal(err)
		}
	}
}

// The compiler's code is the input and the CPU is the oracle.
func TestGeneratedPrograms(t *testing.T) {
	commands, seeds := []string{"gcc -O2", "gcc -O0"}, uint64(1)
	if !testing.Short() {
		commands, seeds = append(commands, "gcc -O3 -march=native -fPIC", "gcc -Os -fno-pie -no-pie", "gcc -O1 -fstack-protector-all -fcf-protection"), 3
	}
	if other := os.Getenv("JOBCRASH_COMPILERS"); other != "" {
		commands, seeds = strings.Split(other, ","), 20
	}
	for i, command := range commands {
		var r Reader
		all, known := 0, 0
		for seed := range seeds {
			seed += 100 * uint64(i)
			eachStop(t, generate(seed, 30), command, func(s stop) {
				reading := &thread{Reader: &r, Thread: s.state, space: s.space, snapshot: s.snapshot, frames: s.stack().Frames}
				var a arguments
				if err := reading.follow(0, "MPI_Send", &a); err != nil {
					t.Fatalf("%s, seed %d: %v", command, seed, err)
				}
				for n, want := range s.truth {
					number := a.chain.Argument(a.levels[0].frame, n)
					got, ok := number.Get(4)
					if all++; ok {
						known++
					}
					if caller := reading.frames[1]; number.Disputed || ok && got != uint64(uint32(want)) {
						t.Fatalf("%s, seed %d: argument %d from %s at %#x is %#x, not %+v", command, seed, n, caller.Function, caller.Offset, want, number)
					}
				}
			})
		}
		t.Logf("%s: %d of %d arguments were found from the callers alone", command, known, all)
		if known*2 < all {
			t.Errorf("%s: that is under half", command)
		}
	}
}

// noisy changes some of the bytes that it reads.
type noisy struct {
	procstate.Memory
	*rand.Rand
}

func (m noisy) ReadMemory(address uint64, p []byte) int {
	n := m.Memory.ReadMemory(address, p)
	if n > 0 && m.IntN(3) == 0 {
		p[m.IntN(n)] ^= 1 << m.IntN(8)
	}
	return n
}

func TestBadInput(t *testing.T) {
	var r Reader
	random := rand.New(rand.NewPCG(1, 2))
	eachStop(t, generate(1, 3), "gcc -O2 -s -rdynamic", func(s stop) {
		stack, otherCPU, damaged := s.stack(), *s.snapshot, *s.snapshot
		otherCPU.Arch, damaged.Memory = procstate.ARM64, noisy{s.snapshot.Memory, random}
		for want, snapshot := range map[string]*procstate.Snapshot{"neither MPICH nor Open MPI": s.snapshot, "only x86-64": &otherCPU} {
			call, err := r.Read(s.space, snapshot, s.state, stack)
			if call == nil || call.Function != "MPI_Send" || !call.Partial || call.Operations != nil || err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %+v and %v, want the name alone and %q", call, err, want)
			}
		}
		var a arguments
		reading := &thread{Reader: &r, Thread: s.state, space: s.space, snapshot: &damaged, frames: stack.Frames}
		if err := reading.follow(0, "MPI_Send", &a); err != nil || len(a.levels) != 1 {
			t.Fatalf("with damaged memory, the call has %d levels (%v)", len(a.levels), err)
		}
		stack.Frames = stack.Frames[len(stack.Frames)-2:]
		if call, err := r.Read(s.space, s.snapshot, s.state, stack); call != nil || err != nil {
			t.Fatalf("outside MPI: %+v, %v", call, err)
		}
	})
}
