package run_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/test/lab"
)

func TestCrashGivesACoreWhateverTheLimit(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want("ulimit -c 0; jobcrash run -o a.zip -- $CRASH 8", 139, "died of SIGSEGV at address 0x0, in store (serial.c:6)")
	if r := s.show("a.zip"); !r.Origin(t).Core || !slices.Equal(s.files(), []string{"a.zip"}) {
		t.Errorf("the directory holds %q:\n%s", s.files(), r.Text)
	}
	s.want("jobcrash verify a.zip && jobcrash debug a.zip -- -batch -ex up -ex 'p size' -ex 'p argv[1]'", 0, "= 8388608", `"8"`)
}

func TestPythonFramesOfACrashAndOfAnExit(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want(`printf 'import ctypes, os, sys\ndef work():\n    eval(sys.argv[1])\nwork()\n' >app.py`, 0)
	s.want(`jobcrash run -- /usr/bin/python3 app.py 'ctypes.string_at(0)'`, 139, "in string_at (__init__.py:", "app.py:3")
	s.want(`jobcrash run -- /usr/bin/python3 app.py 'os.kill(os.getpid(), 9)'`, 137, "SIGKILL", "app.py:3")
}

func TestCommandNoticesNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const script = `ulimit -Sn 777; trap '' HUP; exec 7</etc/hosts; echo input | %s bash -c '
		cat; ls /proc/self/fd; cat /proc/self/limits; grep -E "^Sig(Blk|Ign)" /proc/self/status; env | grep -v ^_=; read a <&7; echo $a >&2'`
	if diff := cmp.Diff(s.want(fmt.Sprintf(script, ""), 0, "input", "localhost"), s.run(fmt.Sprintf(script, "jobcrash run --"))); diff != "" {
		t.Errorf("bare (-) and under run (+):\n%s", diff)
	}
	s.want("echo 'echo no hash-bang' >/tmp/plain.$$; chmod +x /tmp/plain.$$; jobcrash run /tmp/plain.$$; rm /tmp/plain.$$", 0, "no hash-bang")
	if len(s.files()) > 0 {
		t.Errorf("success wrote %q", s.files())
	}
}

func TestEarlierOutputIsNotTheCommands(t *testing.T) {
	t.Parallel()
	newShell(t).want(`echo 'srun: error: n1: task 0: Segmentation fault' >log
		jobcrash run -- sh -c 'exit 3' 2>>log; s=$?; cat log; exit $s`, 3, "command exited with status 3")
}

const await = `await() { until eval "$1"; do sleep 0.02; done; }; `

func TestHandlerMaySendItsSignalAgain(t *testing.T) {
	t.Parallel()
	newShell(t).want(await+`jobcrash run -- sh -c 'trap "trap - TERM; kill \$\$; exit 9" TERM; sleep 20 >/dev/null 2>&1 & echo $! >child; wait' &
		await '[ -s child ]'; kill $!; wait $!; s=$?; kill $(cat child); exit $s`, 143, "interrupted")
}

// A signal to the process group can end the command before jobcrash has seen its own copy.
func TestInterruptionThatTheCommandSeesFirst(t *testing.T) {
	t.Parallel()
	const start = await + `jobcrash run -- sh -c 'echo $$ >pid; exec sleep 600' &
		await '[ -s pid ]'; p=$(cat pid); await 'grep -q "(sleep) S" /proc/$p/stat'; `
	newShell(t).want(start+`kill -STOP $!; await 'grep -q ") T" /proc/$!/stat'
		kill $! $p; await 'grep -q ") Z" /proc/$p/stat && grep -q "TracerPid:.0" /proc/$p/status'; kill -CONT $!; wait $!`, 143, "it was interrupted")
	newShell(t).want(start+`kill $p; wait $!`, 143, "killed by SIGTERM")
}

func TestUncommonSignalsArePassedOn(t *testing.T) {
	t.Parallel()
	newShell(t).want(await+`for s in RTMIN+1 SEGV; do
		jobcrash run -- sh -c "touch $s; exec sleep 20" & await "[ -e $s ]"; kill -$s $!; wait $!; echo $s $?; done`, 0, "RTMIN+1 163", "SEGV 139")
}

func TestStatusSurvivesAClosedStandardError(t *testing.T) {
	t.Parallel()
	newShell(t).want(`jobcrash run -- sh -c 'yes; exit 3' 2>&1 | true; exit ${PIPESTATUS[0]}`, 3)
}

func TestParentSeemsToLiveOn(t *testing.T) {
	t.Parallel()
	newShell(t).want(`jobcrash run --repeat 10 -- setpriv --pdeathsig KILL sleep 0.02`, 0)
}

func TestTerminalAndJobControl(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	command := s.command("python3 -")
	command.Stdin = `
import os, pty, signal, sys, time
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("bash", ["bash", "--norc", "-i"])
seen = b""
signal.signal(signal.SIGALRM, lambda *_: sys.exit("stuck after: " + seen.decode()))
signal.alarm(120)
def step(keys, answer):
    global seen
    os.write(terminal, keys)
    start = len(seen)
    while answer not in seen[start:]:
        seen += os.read(terminal, 4096)
def await_state(*states):
    while not any(s in open("/proc/%d/stat" % int(open("pid").read())).read() for s in states):
        time.sleep(0.01)
step(b"jobcrash run -o i.zip -- sh -c 'echo $$ >pid; [ -t 0 ] && echo a $((6*7)); read w; echo got $w; exec sleep 600'\n", b"a 42")
step(b"\x1a", b"Stopped")
await_state("(sh) t", "(sh) T")
step(b"fg\n", b"sleep 600")
step(b"word\n", b"got word")
await_state("(sleep) S")  # until then it is a shell, which is no rank
step(b"\x03", b"it was interrupted")
step(b"echo status $?\n", b"status 130")
`
	if out := s.Exec(command); out.Status != 0 {
		t.Fatalf("%+v", out)
	}
	if r := s.show("i.zip"); r.Verdict.Kind != "cancelled" || len(r.Ranks) != 1 || len(r.Ranks[0].Frames) == 0 {
		t.Errorf("wrong report:\n%s", r.Text)
	}
}

func TestCommandOutlivesJobcrash(t *testing.T) {
	t.Parallel()
	for name, victims := range map[string]string{"the front": "$!", "both": "$! $(cat tracer)"} {
		t.Run(name, func(t *testing.T) {
			newShell(t).want(await+`jobcrash run -- sh -c 'sed -n "s/^TracerPid://p" /proc/$$/status >t; mv t tracer
				until [ -e go ]; do sleep 0.02; done; touch finished' &
				await '[ -e tracer ]'; kill -KILL `+victims+`; touch go; await '[ -e finished ]'`, 0)
		})
	}
}

// A thread at its last stop ignores SIGKILL, so one that is not resumed would hold its node.
func TestKilledThreadsAreNeverLeftStopped(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want("jobcrash run -- "+s.Compile(lab.Program{Source: "testdata/kills.c"})+" 200", 0, "200 killed")
}

// Slurm signals both the command and run, which passes the signal on, so two threads may take it.
func TestNoThreadIsLostWhenSeveralTakeAFatalSignal(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	program := s.Compile(lab.Program{Source: "testdata/ends.c"})
	for name, argument := range map[string]string{"told.zip": "", "faulted.zip": " fault"} {
		s.want("ulimit -c 0; jobcrash run -o "+name+" -- "+program+argument, 1)
		if r := s.show(name); r.HasGap("did not stop") {
			t.Errorf("%s lacks threads: %+v", name, r.Gaps)
		}
	}
}

// The tracer polls for the stops of such programs, and guesses which process a new thread is in.
func TestProgramsThatDoNothingButCreateThreads(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	program := s.Compile(lab.Program{Source: "testdata/churns.c"})
	s.want("ulimit -c 0; jobcrash run -o a.zip -- "+program+" fault", 1, "SIGSEGV at address 0x1234, in brief")
	s.want("jobcrash stacks a.zip", 0, "parked", "main")
	if r := s.show("a.zip"); r.HasGap("did not stop") {
		t.Errorf("threads are missing: %+v", r.Gaps)
	}
	s.want("jobcrash run -o t.zip --timeout=300ms -- "+program, 124)
}

func TestProcessThatCatchesAFatalSignalLateGoesOn(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want("jobcrash run -- "+s.Compile(lab.Program{Source: "testdata/spares.c"}), 0, "20 ended")
}

func TestTimeoutNamesTheOddRank(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	program := s.Compile(lab.Program{Source: "testdata/steps.c", MPI: lab.MPICH})
	s.want("jobcrash run -o t.zip --timeout=6s -- env "+lab.MPICH.UnderMpiexec().Finishing().Command+" -n 3 "+program+" 1", 124)
	r := s.show("t.zip")
	if r.Verdict.Kind != "timeout" || !slices.Equal(r.Verdict.Ranks, []int{1}) || len(r.Ranks) != 3 {
		t.Errorf("wrong report:\n%s", r.Text)
	}
	for _, rank := range r.Ranks {
		s.Await("the ranks to end", func() bool { return s.run(fmt.Sprintf("readlink /proc/%d/exe", rank.PID)).Status != 0 })
	}
}

func TestRepeatStopsAtTheFirstFailure(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want(`jobcrash run -o r.zip --repeat 9 -- sh -c 'echo >>runs; [ $(wc -l <runs) != 4 ] || exec $CRASH'; echo status $? after $(wc -l <runs)`,
		0, "run 4 of 9 failed", "status 139 after 4", "in store")
	s.want(`jobcrash run --repeat 3 -- echo -n x`, 0, "xxx")
}

func TestStoreKeepsWhatTheNodeWillNot(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	keys := s.Shell("", `sed -n 's/^aws_\(.*\) = /export AWS_\U\1\E=/p' $1`, s.S3.CredentialsFile) + "export AWS_ENDPOINT_URL=" + s.S3.Endpoint + "\n"
	location := "s3://" + s.S3.Bucket + "/cloud"
	s.want(keys+"mpiexec.mpich -n 2 jobcrash run --store="+location+" --job-id 77 -o out -- sh -c 'touch up$PMI_RANK; until [ -e up0 -a -e up1 ]; do sleep 0.02; done; exec $CRASH'; true", 0, "in the store as job 77")
	s.want("jobcrash show out && rm -r out", 0) // show waits for the tracer of a rank that Hydra has killed
	s.want(fmt.Sprintf(`printf 'store = "%s"\n[s3]\nendpoint = "%s"\n' >c.toml`, location, s.S3.Endpoint), 0)
	s.want(keys+"jobcrash --config c.toml show 77", 0, "Job 77", "in store (serial.c:6)")
}

func TestRanksOutOfReachAreNamed(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1), "jobcrash run -- env "+lab.MPICH.UnderMpiexec().Command+" true", "--nodes=2")
	if end := job.Wait(); end.State != "COMPLETED" || !strings.Contains(job.Output(), "jobcrash run -o DIR -- ./app") {
		t.Errorf("the job ended as %+v", end)
	}
}

func TestFolderKeepsRunsApartAndEveryVerbReadsIt(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	// A part's name has its times in whole seconds.
	s.want(await+`export PMI_RANK=0 PMI_SIZE=1; jobcrash run -o a/b -- sh -c 'exit 4'
		ended=$(date +%s); await '[ $(date +%s) -gt $ended ]'; jobcrash run -o a/b -- $CRASH`, 139, "jobcrash show a/b")
	s.want("jobcrash show a/b", 0, "failed 2 times", "SIGSEGV")
	s.want("jobcrash show a/b --attempt 1", 0, "status 4")
	s.want(`set -e; for verb in stacks env report verify; do jobcrash $verb a/b; done; jobcrash extract a/b x; ls x/cores/*.core
		jobcrash fetch a/b -o one.zip; jobcrash verify one.zip; jobcrash debug a/b -- -batch -ex bt`, 0, "store (place=0x0)")
	s.want("jobcrash show x", 1, "holds no rank's report")
}

// A launcher kills the front and returns, long after the rank began and before its tracer has written.
func TestReaderWaitsForTheTracerOfAKilledRank(t *testing.T) {
	t.Parallel()
	newShell(t).want(await+`PMI_RANK=0 PMI_SIZE=1 jobcrash run -o out -- sh -c 'touch ready; until [ -e go ]; do sleep 0.02; done; exit 3' &
		await '[ -e ready ]'; touch -d '1 hour ago' out/.running.*; kill -KILL $!
		await 'find out -name ".running.*" -mmin -30 | grep -q .'
		strace -f -o looks -e trace=%file jobcrash show out & # it looks at the rank's presence again and again
		await '[ -e looks ] && [ $(grep -c "\.running\." looks) -ge 3 ] || ! kill -0 $!'; touch go; wait $!`, 0, "status 3")
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want("jobcrash run -- no-such-command", 127, "no-such-command: command not found")
	s.want("jobcrash run -- /etc/hosts", 126, "permission denied")
	s.want("echo '#!/no/such' >s; chmod +x s; jobcrash run ./s; s=$?; rm s; exit $s", 127, "interpreter")
	s.want("jobcrash run -- /etc", 126, "/etc")
	s.want("jobcrash run -o /etc/a.zip -- touch started", 1, "cannot write /etc/a.zip")
	s.want("PMI_RANK=0 jobcrash run -o /etc/a -- touch started", 1, "cannot write into the folder /etc/a")
	s.want("jobcrash run --store -- touch started", 1, "does not exist")
	s.want("jobcrash run --store=ftp://x -- touch started", 1, "ftp")
	s.want("jobcrash run", 2, "needs a command")
	if len(s.files()) > 0 {
		t.Errorf("the directory holds %q", s.files())
	}
	s.want("strace -f -o /dev/null jobcrash run -- sh -c 'echo ran; exit 5'", 5, "ran", "untraced", "already traced by pid")
}
