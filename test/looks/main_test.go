// Package looks_test checks what the recorder learns by looking at running jobs, and that healthy ones do not notice.
package looks_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{SmallBinaries: true}) }

// lookingOften returns a lab whose recorders look every two seconds.
func lookingOften(t *testing.T) *lab.T {
	l := lab.Use(t)
	l.SetConfig(l.Config() + "[recorder]\nlook_interval = '2s'\n")
	return l
}

// start runs a mode of stuckish.c on both nodes, and returns the pids of its ranks once they are past MPI_Init.
func start(l *lab.T, launcher lab.Launcher, mode string, ranks int, sbatchArgs ...string) (job *lab.TestJob, pids []int) {
	program := l.Compile(lab.Program{Source: "testdata/stuckish.c", MPI: launcher.MPI, Flags: []string{"-O2", "-pthread"}})
	job = l.Submit(lab.User1, l.Dir(lab.User1), fmt.Sprint("mkfifo pipe; ", launcher.Command, " ", program, " ", mode),
		append(sbatchArgs, "--nodes=2", fmt.Sprint("--ntasks=", ranks))...)
	pids = make([]int, ranks)
	for rank := range ranks {
		mark := fmt.Sprintf("rank %d is pid ", rank)
		job.AwaitOutput(mark)
		_, rest, _ := strings.Cut(job.Output(), mark)
		_, _ = fmt.Sscan(rest, &pids[rank])
	}
	return job, pids
}

// lastLook returns what the recorders have kept of a running process, or an empty event.
func lastLook(l *lab.T, job *lab.TestJob, pid int) (look observation.Event) {
	for _, node := range lab.Nodes {
		data, _ := os.ReadFile(filepath.Join(l.Spool(node), "job."+node+"."+job.ID, observation.FileName))
		processes, _ := observation.Read(bytes.NewReader(data), int64(len(data)))
		for _, p := range processes {
			if p.PID == pid && len(p.Events) > 0 {
				look = p.Events[len(p.Events)-1]
			}
		}
	}
	return look
}

func awaitStill(l *lab.T, job *lab.TestJob, pid int, span time.Duration) {
	l.Await(fmt.Sprint("pid ", pid, " to be seen still for ", span), func() bool {
		look := lastLook(l, job, pid)
		return !look.Motion.StillSince.IsZero() && look.Time.Sub(look.Motion.StillSince) >= span
	})
}

// lastSnapshots returns the last snapshot of each process of an ended job, by pid.
func lastSnapshots(t *testing.T, l *lab.T, job *lab.TestJob) map[int]archive.Snapshot {
	probe.Settle(l, job)
	probe.Jobcrash(t, l, job, "fetch", "--no-cores", "-o", "job.zip", job.ID)
	data, err := jobdata.OpenFile(filepath.Join(job.Dir, "job.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer data.Close()
	last := map[int]archive.Snapshot{}
	for _, part := range data.Parts {
		for _, p := range part.Processes {
			if n := len(p.Snapshots); n > 0 {
				last[p.PID] = p.Snapshots[n-1]
			}
		}
	}
	return last
}
