package run_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// train uses up the tracer's allowance if it is given many steps. Its second argument ends it.
const train = `import os, resource, signal, sys, time
signal.signal(signal.SIGURG, lambda *_: print("dis" + "turbed"))
for step in range(int(sys.argv[1])): print("step", step, flush=True)
def is_stopped_at_calls():
    switches = [resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw for _ in range(3)]
    return switches[2] - switches[0] >= 4
exec(" ".join(sys.argv[2:]) or 'raise KeyError("learning" + "_rate " + os.environ["API_TOKEN"])')
`

const keyError = "KeyError: 'learning_rate <redacted>'"

// printed runs a script in which $RUN is jobcrash run, and returns what that printed and the output in its archive.
func (s shell) printed(script string) (shown, kept string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, "train.py"), []byte(train), 0o644); err != nil {
		s.t.Fatal(err)
	}
	out := s.run("export API_TOKEN=k7Qp2LmZx9Vt4RbN8sWd RUN='jobcrash run -o saved --'; " + script)
	if shown = out.Stdout + out.Stderr; strings.Contains(shown, "disturbed") {
		s.t.Error("the command got an alarm's signal")
	}
	kept = s.want("jobcrash extract saved files >/dev/null && find files -path '*/output/*' -exec cat {} +", 0).Stdout
	return shown[max(len(shown)-4000, 0):], kept
}

func TestTextThatGoesToAPipeOrATerminalIsKept(t *testing.T) {
	t.Parallel()
	terminal := func(command string) string { return fmt.Sprintf("script -qec %q /dev/null", command) }
	const (
		loop      = "for i in $(seq 500); do /bin/true; done; "
		assertion = "Assertion `cells > 0' failed"
		mesh      = "class Mesh { public static void main(String[] a) { a[2] = null; } }"
	)
	for name, c := range map[string]struct{ script, text, verdict string }{
		"pipe":                {"$RUN python3 train.py 3 2>&1 | tee log", keyError, "KeyError"},
		"terminal":            {terminal("$RUN python3 train.py 3"), keyError, "KeyError"},
		"pipe, after a flood": {"$RUN python3 train.py 100000 2>&1 | tee log", keyError, "KeyError"},
		"terminal, flood":     {terminal("$RUN python3 train.py 20000"), keyError, "KeyError"},
		"sys.exit":            {`$RUN python3 train.py 20000 'sys.exit("no " + "mesh")'`, "no mesh", "no mesh"},
		"around mpiexec":      {`$RUN mpiexec.mpich -n 1 python3 train.py 20000 : -n 1 true`, keyError, "KeyError"},
		"under mpiexec":       {`mpiexec.mpich -n 1 $RUN python3 train.py 20000`, keyError, "to see why"},
		"brief command":       {"$RUN bash -c '" + loop + "cat x; exit $?'", "cat: x: No such file", "cat: x: No such file"},
		"no command":          {"$RUN bash -c '" + loop + "absent; exit $?'", "absent: command not found", "absent: command not found"},
		"echo":                {"$RUN bash -c '" + loop + `echo "no "mesh >&2; ` + loop + "exit 1'", "no mesh", `"no mesh"`},
		"echo in a subshell":  {"$RUN sh -c '" + loop + `(echo "no "mesh >&2; exit 1) || exit'`, "no mesh", `"no mesh"`},
		"signals blocked":     {"$RUN $BLOCKS", "the mesh has no cells", "the mesh has no cells"},
		"standard output":     {"$RUN $STOPS 2>&1 | tee log", "reading the mesh\nthe mesh has 0 cells", `the mesh has 0 cells"`},
		"java":                {"$RUN sh -c '" + loop + "exec java Mesh.java'", "ArrayIndexOutOfBoundsException", "Mesh.java:1"},
		"loader":              {"$RUN /lib64/ld-linux-x86-64.so.2 ./absent", "libraries: ./absent: cannot open", "could not start"},
		"script goes on":      {"$RUN sh -c 'python3 train.py 3; echo done'", keyError, "KeyError"},
		"own file":            {"$RUN sh -c 'cat x 2>err.txt; exit $?'", "cat: x: No such file", "cat: x: No such file"},
		"assertion":           {"$RUN $ASSERTS", assertion, "cells > 0"},
		"in a thread":         {"$RUN $ASSERTS thread", assertion, "cells > 0"},
		"unittest":            {"$RUN python3 -m unittest absent 2>&1 | tail -n 60", "No module named 'absent'", "No module named 'absent'"},
		"data":                {"$RUN sh -c 'echo hidden | tr a-z A-Z; cat x' | wc -c", "cat: x: No such file", "cat: x: No such file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShell(t)
			shown, kept := s.printed(fmt.Sprintf("ASSERTS=%s STOPS=%s BLOCKS=%s; echo %q >Mesh.java; %s",
				s.Compile(lab.Program{Source: "testdata/asserts.c"}), s.Compile(lab.Program{Source: "testdata/stops.f90"}),
				s.Compile(lab.Program{Source: "testdata/blocks.c"}), mesh, c.script))
			if strings.Count(kept, c.text) != 1 || strings.Contains(kept, "HIDDEN") {
				t.Errorf("the archive should have %q once:\n%s\n%s", c.text, kept[max(len(kept)-4000, 0):], shown)
			}
			_, verdict, _ := strings.Cut(shown, ") failed: ")
			if !strings.Contains(verdict, c.verdict) && !strings.Contains(shown, "; "+c.verdict) {
				t.Errorf("the verdict lacks %q:\n%s", c.verdict, shown)
			}
		})
	}
}

func TestAGoProgramIsPlacedAtItsOwnLine(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	shown, _ := s.printed("$RUN " + s.Compile(lab.Program{Source: "testdata/mesh.go"}))
	if !strings.Contains(shown, "in main.main (mesh.go:6)") || strings.Contains(shown, "runtime.") || strings.Contains(shown, "missing") {
		t.Errorf("run says:\n%s", shown)
	}
}

func TestAProgramThatLoggedTooMuchIsHeardAgain(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	shown, _ := s.printed("$RUN " + s.Compile(lab.Program{Source: "testdata/logs.c"}) + " 2>&1 | tail -n 40")
	if _, verdict, _ := strings.Cut(shown, ") failed: "); !strings.Contains(verdict, "the mesh has no cells") {
		t.Errorf("the verdict lacks the error:\n%s", shown)
	}
}

func TestTextThatWasNotSeenIsAGap(t *testing.T) {
	t.Parallel()
	shown, kept := newShell(t).printed(`$RUN python3 train.py 20000 $'while is_stopped_at_calls(): pass\nos.write(2, b"no " + b"mesh"); os._exit(3)'`)
	if !strings.Contains(shown, "no mesh") || strings.Contains(kept, "no mesh") == strings.Contains(shown, "too many system calls") {
		t.Errorf("the text should be either kept or a gap:\n%s", shown)
	}
	if strings.Contains(shown, `output was "step`) {
		t.Errorf("the verdict takes an early line for the last:\n%s", shown[max(len(shown)-1000, 0):])
	}
}

// The command runs freely by then, and then touches all that has an alarm.
func TestOutputOutlivesTheTracer(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want(`jobcrash run -- python3 -c '
import os, re, time
for _ in range(20000): os.getppid()
tracer = lambda: int(re.search(r"TracerPid:\s*(\d+)", open("/proc/self/status").read())[1])
os.kill(tracer(), 9)
while tracer(): time.sleep(0.01)
{}["still" + " here"]'`, 1, "KeyError: 'still here'")
}

// Each program has used up the allowance when it does what an alarm could disturb.
func TestListeningDisturbsNoProgram(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.want("jobcrash run -- "+s.Compile(lab.Program{Source: "testdata/collects.c"})+" 2>&1 | cat", 0, "no signal is pending")
	s.want("jobcrash run -- "+s.Compile(lab.Program{Source: "testdata/writes.c"})+" | wc -c", 0, "every write was whole")
}
