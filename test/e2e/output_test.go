package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// The texts that must be found are put together at run time, so that no script or argument holds them.
const train = `import os, sys
for step in range(int(os.environ.get("STEPS", 3))): print("step", step, flush=True)
print("using", os.environ.get("API_TOKEN"), file=sys.stderr)
{}["learning" + "_rate"]
`

const (
	token    = "API_TOKEN=k7Qp2LmZx9Vt4RbN8sWd"
	keyError = "KeyError: 'learning_rate'"
	noFile   = "cat: x: No such file"
)

func trainingDir(t *testing.T, l *lab.T) string {
	dir := l.Dir(lab.User1)
	if err := os.WriteFile(filepath.Join(dir, "train.py"), []byte(train), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

// archived returns the report on a job that has ended, and all the output in its archive.
func archived(t *testing.T, l *lab.T, dir, id string) (*probe.Report, string) {
	t.Helper()
	l.Await("the job to end", func() bool { return l.Run(lab.User1, dir, "squeue", "-h", "-j", id).Stdout == "" })
	l.Await("the spools to empty", func() bool { return len(probe.Leftovers(l, id)) == 0 })
	job := &lab.TestJob{Job: &lab.Job{User: lab.User1, Dir: dir}}
	r := probe.Parse(t, probe.Jobcrash(t, l, job, "show", "--json", id))
	probe.Jobcrash(t, l, job, "extract", id, "files")
	output := l.Run(lab.User1, dir, "find", "files", "-path", "*/output/*", "-exec", "tail", "-v", "-n", "+1", "{}", "+").Stdout
	if _, value, _ := strings.Cut(token, "="); strings.Contains(output, value) {
		t.Errorf("the token is in the output:\n%.4000s", output)
	}
	return r, output
}

var notice = regexp.MustCompile(`jobcrash: to see why this job failed, (end the allocation and )?run: jobcrash show (\d+)`)

func TestOutputOfInteractiveJobs(t *testing.T) {
	t.Parallel()
	terminal := func(command string) string { return fmt.Sprintf("script -qec %q /dev/null", command) }
	for name, c := range map[string]struct {
		command, text string
		times         int
	}{
		"pipe":           {"srun python3 train.py 2>&1 | tee log", keyError, 1},
		"terminal":       {terminal("srun python3 train.py"), keyError, 1},
		"pty":            {terminal("srun --pty python3 train.py"), keyError, 1},
		"salloc":         {"salloc srun python3 train.py", keyError, 1},
		"in salloc":      {"salloc sh -c 'srun python3 train.py; echo done'", keyError, 1},
		"salloc mpiexec": {"salloc -n2 mpiexec.mpich -n 1 python3 train.py", keyError, 1},
		"its srun fails": {`echo 'srun python3 train.py' >mpirun; chmod +x mpirun; salloc ./mpirun`, keyError, 1},
		"shell":          {"srun sh -c 'python3 train.py; exit $?'", keyError, 1},
		"each task":      {"srun -N2 -n4 python3 train.py", keyError, 4},
		"after flood":    {"STEPS=300000 srun python3 train.py >/dev/null", keyError, 1},
		"brief":          {"srun cat x", noFile, 1},
		"not started":    {"srun ./absent", "absent: No such file", 1},
		"writev":         {"srun /lib64/ld-linux-x86-64.so.2 ./absent", "error while loading shared libraries: ./absent: cannot open", 1},
		"ended by Slurm": {"srun sh -c 'touch up; sleep 600' & until [ -e up ]; do sleep 0.02; done; kill $!; wait", " CANCELLED AT ", 1},
		"cancelled":      {"srun -J doomed sh -c 'touch up; exec sleep 600' & until [ -e up ]; do sleep 0.02; done; scancel -n doomed; wait", " CANCELLED AT ", 1},
		"stdout alone":   {"srun sh -c 'echo no mesh | tr a-z A-Z; exit 3'", "NO MESH", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Use(t)
			dir := trainingDir(t, l)
			out := l.Exec(lab.Command{User: lab.User1, Dir: dir, Env: []string{token}, Args: []string{"sh", "-c", c.command}})
			notices := notice.FindAllStringSubmatch(out.Stdout+out.Stderr, -1)
			if len(notices) != 1 || (notices[0][1] != "") != (name == "in salloc") {
				t.Fatalf("the notices are %q: %+v", notices, out)
			}
			r, output := archived(t, l, dir, notices[0][2])
			if strings.Count(output, c.text) != c.times || strings.Contains(output, "no mesh") {
				t.Errorf("the output should have %q %d times:\n%.4000s", c.text, c.times, output)
			}
			if c.text == keyError || c.text == noFile {
				wantText(t, "the summary", r.Verdict.Summary, c.text)
			}
			if r.HasGap("only the last") != (name == "after flood") || r.HasGap("missing") {
				t.Errorf("the gaps are %+v", r.Gaps)
			}
		})
	}
}

func TestRedirectedOutput(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, text string }{
		"tee":             {"python3 train.py 2>&1 | tee log", keyError},
		"exec tee":        {"exec > >(tee log) 2>&1; python3 train.py", keyError},
		"silent tee":      {"python3 train.py 2>&1 | tee log >/dev/null", keyError},
		"exec silent tee": {"exec > >(tee log >/dev/null) 2>&1; python3 train.py", keyError},
		"file":            {"python3 train.py >log 2>&1", keyError},
		"errors":          {"cat x 2>err.txt", noFile},
		"appended":        {"echo 'ValueError: of an earlier job' >log; STEPS=100000 python3 train.py >>log 2>&1", keyError},
		"srun":            {"srun -N1 -n1 -w n2 python3 train.py", keyError},
		"srun's own file": {"srun -N1 -n1 -w n2 -o log python3 train.py", keyError},
		"data":            {"echo hidden | tr a-z A-Z | cat - x 2>err.txt | wc -c", noFile},
		"assertion":       {"$ASSERTS 2>&1 | tee log >/dev/null", "Assertion `cells > 0' failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Use(t)
			env := []string{token, "ASSERTS=" + l.Compile(lab.Program{Source: "testdata/asserts.c"})}
			job := l.SubmitWith(env, lab.User1, trainingDir(t, l), "set -o pipefail; "+c.script, "--nodes=2")
			r, output := archived(t, l, job.Dir, job.ID)
			if n := strings.Count(output, c.text); n != 1 || strings.Contains(output, "HIDDEN") || strings.Contains(output, "earlier job") {
				t.Errorf("the output has %q %d times:\n%.4000s", c.text, n, output)
			}
			if c.text == keyError || name == "errors" {
				wantText(t, "the summary", r.Verdict.Summary, c.text)
			}
			if notices := notice.FindAllString(job.Output(), -1); len(notices) != 1 {
				t.Errorf("the notices are %q", notices)
			}
		})
	}
}

func TestRedirectedTextOfABystanderIsNotTheCause(t *testing.T) {
	t.Parallel()
	const trial = "python3 -c 'import absent' >probe.log 2>&1"
	for name, c := range map[string]struct{ script, want string }{
		"tested":       {trial + " || echo no module\necho the mesh is tangled >&2; exit 1", "the mesh is tangled"},
		"brief":        {"cat x 2>err.txt || true\necho the mesh is tangled; exit 1", "the mesh is tangled"},
		"then another": {trial + " || echo no module\npython3 train.py", keyError},
		"both in logs": {trial + " || true\npython3 train.py >log 2>&1", keyError},
		"none":         {"if ! python3 train.py >log 2>&1; then exit 1; fi", keyError},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.Use(t)
			job := l.Submit(lab.User1, trainingDir(t, l), c.script)
			r, _ := archived(t, l, job.Dir, job.ID)
			if s := r.Verdict.Summary; !strings.Contains(s, c.want) || strings.Contains(s, "absent") || strings.Contains(s, "No such file") {
				t.Errorf("the summary is %q", s)
			}
		})
	}
}

func TestSrunPrintsNoNeedlessNotice(t *testing.T) {
	l := lab.Use(t)
	prints := func(command string) bool {
		return notice.MatchString(l.Run(lab.User1, "/", "sh", "-c", command).Stderr)
	}
	for _, command := range []string{
		"srun true", "srun --jobcrash=off false", "salloc --jobcrash=off srun false", "salloc srun true", "salloc false",
		"salloc sh -c 'srun grep -q nothing /etc/hosts; echo done'", "srun --partition=absent true", "salloc --partition=absent true",
		"SLURM_JOB_ID=1 salloc --partition=absent true", "sbatch --wait --output=/dev/null --wrap=false",
	} {
		if prints(command) {
			t.Errorf("%s prints a notice", command)
		}
	}
	partition := strings.TrimSpace(l.Run(lab.User1, "/", "sinfo", "-h", "-o", "%R").Stdout)
	for setting, want := range map[string]bool{
		"[capture]\nnotice = false": false, "[capture]\nignore = ['exit']": false,
		"[jobs]\npartitions = ['!" + partition + "']": false, "[jobs]\npartitions = ['" + partition + "']": true,
	} {
		l.SetConfig(l.Config() + "\n" + setting + "\n")
		if prints("srun false") != want {
			t.Errorf("with %q, a notice is printed: %v", setting, !want)
		}
	}
}

func TestAPreemptedJobGetsNoNoticeAndNoArchive(t *testing.T) {
	l := lab.Use(t)
	l.Shell("n1", "scontrol create PartitionName=urgent Nodes=ALL PriorityTier=9")
	defer l.Shell("n1", "scontrol delete PartitionName=urgent")
	dir := l.Dir(lab.User1)
	out := l.Run(lab.User1, dir, "sh", "-c", `srun -w n1 --exclusive sh -c 'echo $SLURM_JOB_ID; touch up; exec sleep 600' &
		until [ -e up ]; do sleep 0.02; done; srun -w n1 -p urgent true; wait`)
	id := strings.TrimSpace(out.Stdout)
	if notice.MatchString(out.Stderr) {
		t.Errorf("srun prints a notice: %+v", out)
	}
	l.Await("the job to end", func() bool { return l.Run(lab.User1, dir, "squeue", "-h", "-j", id, "-t", "PREEMPTED").Stdout != "" })
	l.Await("the spools to empty", func() bool { return len(probe.Leftovers(l, id)) == 0 })
	if out := l.Run(lab.User1, dir, "jobcrash", "show", id); out.Status != 1 {
		t.Errorf("the job was archived: %+v", out)
	}
}
