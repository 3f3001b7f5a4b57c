// Package torch_test hangs real PyTorch workers on gloo in the lab. It uses Debian's
// PyTorch, or with the build tag conda the recent one that conda.sh installs.
package torch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{SmallBinaries: true}) }

type stage struct {
	*lab.T
	t   *testing.T
	dir string
	env string // a line of a script
}

var ports atomic.Int32

func parallel(t *testing.T) stage {
	t.Parallel()
	s := stage{T: lab.Use(t), t: t}
	if err := provide(s.T); err != nil {
		t.Fatal(err)
	}
	s.dir = s.Dir(lab.User1)
	s.env = fmt.Sprintf("export GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 MASTER_ADDR=n1 MASTER_PORT=%d\n", 29600+ports.Add(1))
	if err := os.CopyFS(s.dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	return s
}

// The ways to start train.py, whose argument follows.
const (
	onOneNode  = torchrun + " --master_addr=n1 --master_port=$MASTER_PORT --nproc_per_node=3 train.py "
	onTwoNodes = `srun bash -c 'exec ` + torchrun + ` --nnodes=2 --node_rank=$SLURM_PROCID --master_addr=n1 --master_port=$MASTER_PORT --nproc_per_node=2 train.py $0' `
	bySrun     = "srun --overcommit --ntasks-per-node=2 --ntasks=4 " + python + " train.py "
)

func (s stage) submit(script string) *lab.TestJob {
	args := []string{"--time=10", "--nodes=1", "--nodelist=n1"}
	if strings.Contains(script, "srun") {
		args = []string{"--time=10", "--nodes=2", "--nodelist=n1,n2", "--ntasks-per-node=1"}
	}
	return s.Submit(lab.User1, s.dir, s.env+script, args...)
}

// awaitHang returns the workers' pids once all of them block.
func (s stage) awaitHang(workers int) (pids []int) {
	s.Await("the workers to be ready", func() bool {
		files, _ := filepath.Glob(s.dir + "/ready.?") // the pattern is sound
		return len(files) == workers
	})
	for rank := range workers {
		text, _ := os.ReadFile(fmt.Sprint(s.dir, "/ready.", rank))
		pid, err := strconv.Atoi(string(text))
		if err != nil {
			s.t.Fatal(err)
		}
		pids = append(pids, pid)
	}
	s.AwaitBlocked(pids...)
	return pids
}

func (s stage) cancel(job *lab.TestJob, pids []int) {
	probe.AwaitPython(s.T, pids[1])
	job.Cancel()
}

// blamesRank1 checks that the report has just the workers, and that the verdict names the second and says the words.
func (s stage) blamesRank1(r *probe.Report, kind string, pids []int, words ...string) {
	s.t.Helper()
	s.t.Log(r.Verdict.Summary)
	var listed []int
	for _, k := range r.Ranks {
		listed = append(listed, k.PID)
	}
	if r.Verdict.Kind != kind || !slices.Equal(r.Verdict.Ranks, []int{1}) || !slices.Equal(listed, pids) {
		s.t.Errorf("got %s for the ranks %v of %v, want %s for [1] of %v", r.Verdict.Kind, r.Verdict.Ranks, listed, kind, pids)
	}
	for _, word := range words {
		if !strings.Contains(r.Verdict.Summary, word) {
			s.t.Errorf("the summary lacks %q", word)
		}
	}
	for _, word := range []string{"MPI", "deadlock", "progress"} {
		if strings.Contains(r.Verdict.Summary, word) {
			s.t.Errorf("the summary says %q", word)
		}
	}
}

// at returns the place of a line of a program, as a verdict writes it.
func (s stage) at(program, text string) string {
	return fmt.Sprintf("(%s:%d)", program, probe.Line(s.t, "testdata/"+program, text))
}
