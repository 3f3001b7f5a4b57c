package soak_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// victim is a kind of process, and about how long one lives.
type victim struct {
	name, args string
	life       time.Duration
}

var victims = []victim{
	{"recorder", "record ", 200 * time.Millisecond},
	{"epilog", "epilog --config", 100 * time.Millisecond},
	{"collector", "collect ", 300 * time.Millisecond},
	{"worker", " gather", 100 * time.Millisecond},
	{"uploader", "upload", 200 * time.Millisecond},
}

// strike kills the first such process on n1 a while after it appears, unless done comes first.
func (v victim) strike(l *lab.T, after time.Duration, done <-chan struct{}) bool {
	for {
		select {
		case <-done:
			return false
		case <-time.After(2 * time.Millisecond):
		}
		for _, p := range ours(l, "n1", v.args) {
			time.Sleep(after) // the fault's random moment; nothing is awaited
			alive := slices.ContainsFunc(ours(l, "n1", v.args), func(q lab.Process) bool { return q.PID == p.PID })
			return alive && syscall.Kill(p.PID, syscall.SIGKILL) == nil
		}
	}
}

// sealedKeys lists what n1's spool has promised to deliver.
func sealedKeys(l *lab.T) (keys []string) {
	seals, _ := filepath.Glob(l.Spool("n1") + "/out.*/*.seal")
	for _, path := range seals {
		var seal struct{ Key string }
		if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &seal) == nil { // else it was just sent
			keys = append(keys, seal.Key)
		}
	}
	return keys
}

func TestKilledAtRandom(t *testing.T) {
	l := lab.Use(t)
	random := rand.New(rand.NewPCG(2, 2))
	kills, outcomes := map[string]int{}, map[string]int{}
	var sealed []string
	for round, landed := 0, 0; landed < scaled(2*len(victims), 200); round++ {
		v := victims[landed%len(victims)]
		script, status := "srun "+probe.Serial(l)+" 16; echo after", 7
		if (v.name == "recorder" || v.name == "epilog") && random.IntN(4) == 0 {
			script, status = "srun true; echo after", 0
		}
		if v.name == "uploader" {
			l.SetConfig(strings.Replace(l.Config(), "s3://", "s3://no-such-", 1))
		}
		done, struck := make(chan struct{}), make(chan bool)
		after := time.Duration(random.Float64() * random.Float64() * float64(v.life))
		go func() { struck <- v.strike(l, after, done) }()
		job := l.Submit(lab.User1, l.Dir(lab.User1), fmt.Sprint(script, "; exit ", status), "--nodelist=n1")
		if end := job.Wait(); end.ExitCode != status || end.Signal != 0 || !strings.Contains(job.Output(), "after\n") {
			t.Fatalf("round %d, %s: the job ended as %+v", round, v.name, end)
		}
		quiet := func() bool { return len(ours(l, "n1", "epilog")) == 0 }
		l.Await("the epilog's processes to end", quiet)
		sealed = append(sealed, sealedKeys(l)...)
		l.SetConfig(l.Config())
		if v.name == "uploader" {
			l.Exec(lab.Command{Node: "n1", Args: []string{"jobcrash", "upload"}})
		}
		close(done)
		if <-struck {
			landed++
			kills[v.name]++
		}
		l.Shell("n1", "jobcrash upload")
		if v.name == "epilog" && slices.Contains(probe.Leftovers(l, job.ID), "job.n1."+job.ID) {
			// It died before it had written down what Slurm told it. Age clears that away.
			l.SetConfig(l.Config() + "[retention]\nspool_bulk_age = '1ms'\nspool_evidence_age = '1ms'\n")
			l.Shell("n1", "jobcrash upload")
			l.SetConfig(l.Config())
			probe.NotArchived(t, l, job)
			outcomes["never begun"]++
			continue
		}
		outcomes[account(t, l, job, status != 0, v)]++
	}
	stored := probe.Keys(t, l)
	for _, key := range sealed {
		if !slices.Contains(stored, key) {
			t.Errorf("%s was sealed, and is lost", key)
		}
	}
	wantNothingLeft(t, l)
	t.Logf("kills: %v; jobs: %v; %d sealed objects followed to the store", kills, outcomes, len(sealed))
}

// account says what became of a job, and fails if that is not allowed.
func account(t *testing.T, l *lab.T, job *lab.TestJob, failed bool, v victim) string {
	if !failed {
		probe.NotArchived(t, l, job)
		return "succeeded"
	}
	r := probe.Show(t, l, job)
	// A killed worker may leave items absent, which a gap then accounts for. None is damaged.
	if out := l.Run(job.User, job.Dir, "jobcrash", "verify", job.ID); out.Status != 0 && (len(r.Gaps) == 0 || !strings.Contains(out.Stderr, "is incomplete")) {
		t.Errorf("verify: %+v", out)
	}
	probe.Jobcrash(t, l, job, "fetch", "--wait=10h", job.ID)
	switch {
	case isWhole(r):
		return "whole"
	case len(r.Gaps) == 0 || v.name != "worker":
		t.Errorf("after killing the %s:\n%s", v.name, r.Text)
	}
	return "with a gap"
}
