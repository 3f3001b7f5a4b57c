package overhead_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
)

const launches = 41

// allocate makes a job that has run no step yet.
func allocate(b *testing.B, l *lab.T) string {
	out := l.Run(lab.User1, "/", "salloc", "--no-shell", "--nodelist=n1")
	_, id, ok := strings.Cut(out.Stderr, "Granted job allocation ")
	if !ok {
		b.Fatal(out.Stderr)
	}
	return strings.Fields(id)[0]
}

func release(l *lab.T, id string) {
	l.Run(lab.Root, "/", "scancel", id)
	l.Await("the job to end", func() bool {
		return l.Run(lab.Root, "/", "squeue", "-h", "-j", id).Stdout == "" && recorderStatus(id) == ""
	})
}

// step returns the milliseconds from starting srun to its task's first output, and to srun's end.
func step(b *testing.B, l *lab.T, id string) (start, whole float64) {
	began := time.Now()
	out := l.Run(lab.User1, "/", "srun", "--jobid="+id, "date", "+%s%N")
	ran, err := strconv.ParseInt(strings.TrimSpace(out.Stdout), 10, 64)
	if err != nil {
		b.Fatalf("%+v", out)
	}
	return milliseconds(time.Unix(0, ran).Sub(began)), milliseconds(time.Since(began))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// BenchmarkTargetJobStart times a job's first step, which starts the recorder, up to
// when its task runs. The node is idle, so the job finds no probe in place.
func BenchmarkTargetJobStart(b *testing.B) {
	l := lab.Use(b)
	var p measure.Pairs
	for range launches / 2 {
		p.Add(func(on bool) float64 {
			l.Await("the probes to be closed", func() bool { return !l.HasProbes() })
			check(b, l.Cluster.SetPlugin(on))
			id := allocate(b, l)
			defer release(l, id)
			start, _ := step(b, l, id)
			return start
		})
	}
	check(b, l.Cluster.SetPlugin(true))
	p.Added(b, measure.Row{Work: "a job's first step", Baseline: "no plugin", Unit: "ms", Target: 10})
}

// BenchmarkTargetStep times the whole of a later step.
func BenchmarkTargetStep(b *testing.B) {
	l := lab.Use(b)
	id := allocate(b, l)
	defer release(l, id)
	step(b, l, id)
	var p measure.Pairs
	for range 3 * launches {
		p.Add(func(on bool) float64 {
			check(b, l.Cluster.SetPlugin(on))
			_, whole := step(b, l, id)
			return whole
		})
	}
	check(b, l.Cluster.SetPlugin(true))
	p.Added(b, measure.Row{Work: "a later step", Baseline: "no plugin", Unit: "ms", Target: 2})
}

// BenchmarkCleanEpilog times the hook on a job that has run one step, against an
// epilog that does nothing.
func BenchmarkCleanEpilog(b *testing.B) {
	l := lab.Use(b)
	// The hook runs here, under the node's name, so that nothing but it is timed.
	config := filepath.Join(b.TempDir(), "jobcrash.toml")
	check(b, os.WriteFile(config, []byte(strings.Replace(l.Config(), lab.NodeSpool, l.Spool("n1"), 1)), 0o600))
	var p measure.Pairs
	for range launches {
		id := allocate(b, l)
		step(b, l, id)
		p.Add(func(on bool) float64 {
			hook := "true"
			if on {
				hook = lab.Prefix + "/bin/jobcrash epilog --config " + config
			}
			cmd := exec.Command("unshare", "--uts", "sh", "-c", "hostname n1; exec "+hook)
			cmd.Env = append(os.Environ(), "SLURM_JOB_ID="+id, "SLURM_CLUSTER_NAME="+lab.Name, "SLURMD_NODENAME=n1",
				"SLURM_JOB_EXIT_CODE=0", "SLURM_JOB_DERIVED_EC=0", "SLURM_JOB_USER="+lab.User1.Name,
				fmt.Sprint("SLURM_JOB_UID=", lab.User1.UID), fmt.Sprint("SLURM_JOB_GID=", lab.User1.GID))
			began := time.Now()
			check(b, cmd.Run())
			return milliseconds(time.Since(began))
		})
		if left, _ := os.ReadDir(l.Spool("n1")); len(left) > 0 {
			b.Fatalf("the hook did not find the job clean, and left %v", left)
		}
		release(l, id)
	}
	p.Added(b, measure.Row{Unit: "ms"})
}
