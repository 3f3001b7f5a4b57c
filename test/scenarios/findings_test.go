package scenarios_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestShmFull(t *testing.T) {
	s := stage{lab.Use(t), t}
	resize := func(size string) {
		if out := s.Exec(lab.Command{Node: "n2", Args: []string{"mount", "-o", "remount,size=" + size, "/dev/shm"}}); out.Status != 0 {
			t.Fatalf("%+v", out)
		}
	}
	resize("32M")
	defer resize("50%")
	s.raises(s.submit(srun+s.trouble(lab.OpenMPI)+" shm 2"), "shm-full", "Rank 2 on n2 got no page from /dev/shm", "32 MiB")
}

func TestMixedMPI(t *testing.T) {
	s := replayed(t)
	program := s.trouble(lab.OpenMPI, "-Wl,--no-as-needed", "-l:libmpi.so.40", "-l:libmpich.so.12")
	s.raises(s.submit(srun+program+" crash 1"), "mixed-mpi", "two MPI libraries", "MPICH 4", "Open MPI 4")
}

// withTide returns a script that puts a build of a library in the /tmp of each
// node that has one, and then starts a program that needs it.
func (s stage) withTide(flag string, releases ...int) string {
	build := func(release int) string {
		return s.Compile(lab.Program{Source: "testdata/tide.c", Flags: []string{
			"-shared", "-fPIC", "-Wl,-soname,libtide.so", flag, fmt.Sprint("-DRELEASE=", release),
		}})
	}
	script := "export LD_LIBRARY_PATH=/tmp/tide.$SLURM_JOB_ID\n"
	for i, release := range releases {
		script += fmt.Sprintf("srun -N1 -n1 -w %s install -D %s $LD_LIBRARY_PATH/libtide.so\n", lab.Nodes[i], build(release))
	}
	return script + srun + s.trouble(lab.OpenMPI, "-DWITH_TIDE", build(1))
}

func TestLibrarySkew(t *testing.T) {
	for _, style := range []string{"sha1", "none"} {
		t.Run("build-id-"+style, func(t *testing.T) {
			s := parallel(t)
			s.raises(s.submit(s.withTide("-Wl,--build-id="+style, 1, 2)+" crash 1"), "library-skew", "libtide.so is a different build on n")
		})
	}
}

func TestMissingLibrary(t *testing.T) {
	s := parallel(t)
	s.raises(s.submit(s.withTide("-Wl,--build-id=sha1", 1)+" crash 1"), "missing-library", "could not find libtide.so on n2")
}

func TestEnvSkew(t *testing.T) {
	s := replayed(t)
	const wrapper = `bash -c 'export OUT=out.$SLURM_PROCID DEVICE=$SLURM_LOCALID SCRATCH=/scratch/$SLURMD_NODENAME
		[ $SLURMD_NODENAME = n2 ] && export OMP_NUM_THREADS=64; exec "$@"' - `
	s.raises(s.submit(srun+wrapper+s.trouble(lab.OpenMPI)+" crash 1"), "env-skew",
		`OMP_NUM_THREADS is unset for ranks 0-1 on n1 but "64" for ranks 2-3 on n2.`)
}

// Neither a program that only links MPI nor a single task is a singleton.
func TestSoundLaunchesAreNotArchived(t *testing.T) {
	s := parallel(t)
	mpich := s.trouble(lab.MPICH)
	job := s.submit(fmt.Sprintf("set -e\nsrun --mpi=none %s no-init\nsrun --mpi=none %s no-init\n%s -N1 -n1 --mpi=none %[1]s none 0",
		mpich, s.trouble(lab.OpenMPI), lab.MPICH.UnderSrun().Command))
	probe.NotArchived(t, s.T, job)
}

func TestSingletonsUnderSrun(t *testing.T) {
	s := parallel(t)
	job := s.submit(lab.MPICH.UnderSrun().Command + " --mpi=none " + s.trouble(lab.MPICH) + " none 0")
	job.AwaitOutput("rank 0 of 1")
	if r := s.raises(job, "launcher-mismatch", "4 separate jobs", "srun --mpi=pmi2"); r.Verdict.Kind != "launch" || job.Wait().State != "COMPLETED" {
		t.Errorf("%+v, ended as %+v", r.Verdict, job.Wait())
	}
}

func TestStackOverflow(t *testing.T) {
	const noCore = `bash -c 'ulimit -c 0; exec "$@"' - `
	for name, c := range map[string]struct{ before, fault, words string }{
		"main":   {"", "recurse", "overflowed the stack, whose limit (ulimit -s) was 2 MiB"},
		"thread": {"", "thread", "overflowed the stack of a thread"},
		// A sample has no callers once the stack pointer has left the stack, and
		// with no core to write the process may be gone before it can be read.
		"no-core":              {noCore, "recurse", "in recurse (trouble.c:"},
		"no-core-with-callers": {noCore, "descend", "recursion through descend"},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			job := s.submit("ulimit -s 2048\n" + srun + c.before + s.trouble(lab.OpenMPI) + " " + c.fault + " 3")
			s.raises(job, "stack-overflow", "Rank 3 on n2 overflowed", c.words)
		})
	}
}

// The matrix has a kill by the kernel, which needs the VM.
func TestRefusedMemory(t *testing.T) {
	s := replayed(t)
	job := s.submit("ulimit -v 1048576\n"+s.Compile(lab.Program{Source: "testdata/greedy.cc"}), "--nodes=1", "--nodelist=n1")
	s.raises(job, "oom", "asked for memory and did not get it", "1 GiB")
}

func TestMemlockLimit(t *testing.T) {
	s := replayed(t)
	s.raises(s.submit("ulimit -l 32\n"+srun+s.trouble(lab.OpenMPI)+" memlock 1"), "memlock-limit", "limited to 32 KiB")
}

func TestIllegalInstruction(t *testing.T) {
	s := parallel(t)
	job := s.submit("sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo >cpu\n" + srun + s.trouble(lab.OpenMPI) + " instruction 2")
	job.Wait()
	cpu, err := os.ReadFile(filepath.Join(job.Dir, "cpu"))
	if len(cpu) < 2 {
		t.Fatalf("the CPU has no name (%v)", err)
	}
	s.raises(job, "illegal-instruction", "Rank 2 on n2", string(cpu[:len(cpu)-1]))
}

func TestCollectiveMismatch(t *testing.T) {
	s := replayed(t)
	job := s.submit(srun + s.trouble(lab.OpenMPI) + " skip 1")
	s.cancelAfter(job, "waiting", 4)
	s.raises(job, "collective-mismatch", "Rank 1 on n1 was in MPI_Barrier while ranks 0,2-3 on n1, n2 were in MPI_Allreduce.")
}

func TestPythonException(t *testing.T) {
	s := replayed(t)
	job := s.submit(`cat >solve.py <<'END'
from mpi4py import MPI
def refine():
    raise ValueError("the mesh is tangled")
print("waiting", flush=True)
if MPI.COMM_WORLD.rank == 2:
    refine()
MPI.COMM_WORLD.Barrier()
END
` + srun + lab.OpenMPI.Python + " solve.py")
	job.AwaitOutput("ValueError: ")
	s.cancelAfter(job, "waiting", 4)
	s.raises(job, "python-exception", "Rank 2 on n2 raised an exception in refine (solve.py:3)", "the mesh is tangled", "python -m mpi4py")
}

func TestNoDebugInfo(t *testing.T) {
	s := replayed(t)
	program := s.trouble(lab.OpenMPI, "-g0", "-s")
	s.raises(s.submit(srun+program+" crash 0"), "no-debug-info", program+" has no debug information", "Rebuild trouble with -g")
}

func TestSideLogs(t *testing.T) {
	s := parallel(t)
	job := s.submit(`echo old >Backtrace.0; touch -d yesterday Backtrace.0
echo unlisted >notes; ln -s notes Backtrace.1; mkfifo Backtrace.2
echo 'srun: error: Node failure on n7' >CRASH
for rank in 0 1 2 3; do echo "step 9" >rsl.error.000$rank; done
for i in 1 2 3 4 5; do echo more >PET$i.2.ESMF_LogFile; done
seq 100000 >rsl.error.0003; echo 'free(): invalid pointer' >>rsl.error.0003
` + srun + s.trouble(lab.OpenMPI) + " crash 3")
	r := s.raises(job, "heap-corruption", "free(): invalid pointer")
	if r.Verdict.Signal != "SIGSEGV" || !r.HasGap("4 side logs were not kept") || !r.HasGap("rsl.error.0003 was not kept") {
		t.Errorf("%+v\n%+v", r.Verdict, r.Gaps)
	}
	probe.Jobcrash(t, s.T, job, "extract", job.ID, "out")
	for node, want := range map[string][]string{
		"n1": {"CRASH", "rsl.error.0000", "rsl.error.0001"},
		"n2": {"CRASH", "PET1.2.ESMF_LogFile", "PET2.2.ESMF_LogFile", "rsl.error.0003"},
	} {
		got, _ := filepath.Glob(filepath.Join(job.Dir, "out/nodes", node+"*", "side-log/*"))
		for i := range got {
			got[i] = filepath.Base(got[i])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s kept %v, want %v", node, got, want)
		}
	}
}
