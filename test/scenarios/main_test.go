// Package scenarios_test stages real failures that the matrix lacks: each finding,
// everyday scripts, and what an MPI library's developers are sent.
package scenarios_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

// Open MPI's waiting ranks yield, so it is the one that most tests use.
var srun = lab.OpenMPI.UnderSrun().Command + " "

// stage is one parallel test's use of the lab.
type stage struct {
	*lab.T
	t *testing.T
}

func parallel(t *testing.T) stage {
	t.Parallel()
	return stage{lab.Use(t), t}
}

// replayed is parallel for a test that proves no capture, only what the judge makes
// of it. CI replays its evidence instead.
func replayed(t *testing.T) stage {
	lab.Long(t)
	return parallel(t)
}

func (s stage) trouble(m lab.MPI, flags ...string) string {
	return s.Compile(lab.Program{Source: "testdata/trouble.c", MPI: m, Flags: flags})
}

// submit runs a script with ranks 0 and 1 on n1, and 2 and 3 on n2.
func (s stage) submit(script string, args ...string) *lab.TestJob {
	args = append([]string{"--nodes=2", "--ntasks-per-node=2"}, args...)
	return s.Submit(lab.User1, s.Dir(lab.User1), "export SLURM_KILL_BAD_EXIT=1\n"+script, args...)
}

func (s stage) cancelAfter(job *lab.TestJob, word string, ranks int) {
	s.awaitBlocked(job, word, ranks)
	job.Cancel()
}

// awaitBlocked waits for that many ranks, which say a word just before they block.
func (s stage) awaitBlocked(job *lab.TestJob, word string, ranks int) {
	s.Await("the ranks to speak", func() bool { return strings.Count(job.Output(), word) >= ranks })
	var pids []int
	for _, node := range lab.Nodes {
		for _, p := range s.Processes(node) {
			if dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.PID)); dir == job.Dir {
				pids = append(pids, p.PID)
			}
		}
	}
	s.AwaitBlocked(pids...)
}

// raises checks that the job has exactly these findings, and that show says the words.
func (s stage) raises(job *lab.TestJob, ids string, words ...string) *probe.Report {
	s.t.Helper()
	report := probe.Show(s.t, s.T, job)
	var got []string
	for _, f := range report.Findings {
		if f.ID != "kernel-message" { // the machine's own hardware may be in trouble
			got = append(got, f.ID)
		}
	}
	if !slices.Equal(got, strings.Fields(ids)) {
		s.t.Errorf("the findings are %v, want [%s]", report.Findings, ids)
	}
	s.says(job, []string{"show", job.ID}, words...)
	return report
}

func (s stage) says(job *lab.TestJob, args []string, words ...string) {
	s.t.Helper()
	text := probe.Jobcrash(s.t, s.T, job, args...)
	s.t.Logf("jobcrash %s:\n%.2500s", args[0], text)
	for _, word := range words {
		if !strings.Contains(text, word) {
			s.t.Errorf("%s does not say %q", args[0], word)
		}
	}
}
