package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestCrashGoesToTheStoreAndBack(t *testing.T) {
	t.Parallel()
	for _, launcher := range lab.Launchers() {
		for rank, host := range map[int]string{1: "n1", 2: "n2"} {
			t.Run(launcher.Name+"/"+host, func(t *testing.T) {
				t.Parallel()
				l := lab.Use(t)
				program, dir := halo(l, launcher.MPI), l.Dir(lab.User1)
				// With "; true", Slurm takes the job for a success.
				script := fmt.Sprintf("export SLURM_KILL_BAD_EXIT=1\n%s %s %d; true", launcher.Command, program, rank)
				job := l.Submit(lab.User1, dir, script, twoByTwo...)
				probe.Settle(l, job)
				if cores := coresIn(t, dir); len(cores) > 0 {
					t.Errorf("left in the user's directory: %q", cores)
				}
				file := strings.TrimSpace(probe.Jobcrash(t, l, job, "fetch", job.ID))
				probe.Jobcrash(t, l, job, "verify", file)
				line := probe.Line(t, "testdata/halo.cc", "FAULT")
				for _, name := range []string{job.ID, file} {
					r := probe.Show(t, l, job, name)
					v, origin := r.Verdict, r.Origin(t)
					if v.Kind != "signal" || v.Signal != "SIGSEGV" || !slices.Equal(v.Ranks, []int{rank}) ||
						!slices.Equal(v.Hosts, []string{host}) || origin.Rank != rank || !origin.Core ||
						r.Job.Cluster != lab.Name || r.Job.User != lab.User1.Name {
						t.Fatalf("wrong report:\n%s", r.Text)
					}
					if f := origin.Frames[0]; f.Function != "grid::pack" || f.File != "halo.cc" || f.Line != line || f.Module != "halo" {
						t.Errorf("the innermost frame is %+v", f)
					}
				}
				wantText(t, "show", probe.Jobcrash(t, l, job, "show", job.ID),
					fmt.Sprintf("rank %d on %s died of SIGSEGV at address 0x0, in grid::pack (halo.cc:%d)", rank, host, line))

				probe.Jobcrash(t, l, job, "extract", file, "out")
				cores := glob(t, dir, "out/cores/*.core")
				if len(cores) != 1 {
					t.Fatalf("extracted %q", cores)
				}
				gdb := l.Run(lab.User1, dir, "gdb", "-nx", "-batch", "-ex", "bt", "out/nodes/"+host+"/root"+program, cores[0])
				wantText(t, "gdb", gdb.Stdout, "grid::pack (edge=0x0, cells=42)")
			})
		}
	}
}

func TestExtractGivesPlainTextAndNoSecrets(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	dir := l.Dir(lab.User1)
	script := "echo first line; seq 400000; echo last line; echo complaint >&2\nmkdir sub; cd sub; srun " + probe.Serial(l)
	env := []string{"My_Api_Token=hunter2", "PLAIN=visible", "PROXY=http://me:hunter2@proxy.example"}
	job := l.SubmitWith(env, lab.User1, dir, script, "--job-name=tide\x1b[31m", "--error=errors-%j.txt")
	if r := probe.Show(t, l, job); !r.HasGap("of the middle of") {
		t.Errorf("the cut output is no gap:\n%s", r.Text)
	}
	wantText(t, "show", probe.Jobcrash(t, l, job, "show", job.ID), `(tide\x1b[31m)`)
	probe.Jobcrash(t, l, job, "extract", job.ID, "out")

	wantText(t, "the script", only(t, dir, "out/script.txt"), script)
	wantText(t, "the output", only(t, dir, "out/nodes/*/output/*.out"), "first line\n", "bytes left out]", "last line\n")
	wantText(t, "the errors", only(t, dir, "out/nodes/*/output/errors-"+job.ID+".txt"), "complaint")
	wantText(t, "the node's facts", only(t, dir, "out/nodes/*/node.txt"),
		strings.TrimSpace(l.Run(lab.User1, dir, "uname", "-r").Stdout), "Slurm", "nofile", "SIGSEGV, core dumped", dir+"/sub")
	wantText(t, "the stacks", only(t, dir, "out/nodes/*/rank0.*.stacks"), "store", "serial.c:")
	for _, name := range []string{"step-batch.env", "step-0.env", "rank0.*.env"} {
		env := only(t, dir, "out/nodes/*", name)
		wantText(t, name, env, "PLAIN=visible\n", "My_Api_Token=<redacted>\n")
		if strings.Contains(env, "hunter2") {
			t.Errorf("%s holds a secret:\n%s", name, env)
		}
	}
}

func TestFetchedFileOpensWithOrdinaryTools(t *testing.T) {
	t.Parallel()
	l := lab.Use(t)
	job := l.Submit(lab.User1, l.Dir(lab.User1), probe.Serial(l))
	probe.Jobcrash(t, l, job, "fetch", "--wait=10m", "--no-cores", "-o", "small.zip", job.ID)
	wantText(t, "unzip", l.Run(job.User, job.Dir, "unzip", "-p", "small.zip", "report.txt").Stdout, "SIGSEGV", "serial.c:")
	listing := l.Run(job.User, job.Dir, "bsdtar", "-xvf", "small.zip")
	if listing.Status != 0 || !strings.Contains(listing.Stderr, "files/") || strings.Contains(listing.Stderr, "cores/") {
		t.Errorf("bsdtar: %+v", listing)
	}
	if r := probe.Show(t, l, job, "small.zip"); r.Origin(t).Core || !r.HasGap("--no-cores") {
		t.Errorf("the missing core is not accounted for:\n%s", r.Text)
	}
	wantText(t, "list", probe.Jobcrash(t, l, job, "list", "--user=user1"), "\n"+job.ID+" ", "SIGSEGV")
}
