// Package kernel tests the lab in its VM. Each test runs once for each of
// Slurm's cgroup modes.
package kernel

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

func TestMain(m *testing.M) {
	lab.Main(m,
		lab.Options{WithoutJobcrash: true, VM: true},
		lab.Options{WithoutJobcrash: true, Cgroups: lab.CgroupsV1},
		lab.Options{WithoutJobcrash: true, Cgroups: lab.CgroupsV2})
}

func TestCgroupPlugins(t *testing.T) {
	l := lab.Use(t)
	program := l.Compile(lab.Program{Source: "testdata/hog.c"})
	job := l.Submit(lab.User1, l.Dir(lab.User1), "srun --mem=40M "+program, "--nodes=2")
	end, out := job.Wait(), job.Output()

	confined := l.Options.Cgroups != lab.NoCgroups
	if got := strings.Contains(out, "/job_"+job.ID+"/step_0"); got != confined {
		t.Errorf("in a cgroup of the step: %v", got)
	}
	if got := strings.Contains(out, "Out Of Memory"); got != confined {
		t.Errorf("killed for its memory: %v", got)
	}
	if completed := end.State == "COMPLETED"; completed == confined {
		t.Errorf("the job ended as %+v", end)
	}
}

func TestCoreHandlerSeesTheLab(t *testing.T) {
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	core := filepath.Join(dir, "piped")
	if err := os.WriteFile("/proc/sys/kernel/core_pattern", []byte("|/bin/dd of="+core), 0); err != nil {
		t.Fatal(err)
	}
	l.Exec(lab.Command{User: lab.User1, Node: "n2", Args: []string{"sh", "-c", "kill -SEGV $$"}})
	l.Await("the handler to write an ELF file", func() bool {
		text, _ := os.ReadFile(core)
		return strings.HasPrefix(string(text), "\x7fELF")
	})
}
