package overhead_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/lab/vm"
)

// worker is a job that works when it is asked to, and otherwise sleeps.
type worker struct {
	b        *testing.B
	job      *lab.TestJob
	requests []*os.File
	answers  *bufio.Reader
	files    []*os.File
}

func startWorker(b *testing.B, l *lab.T, on bool, command string, ranks int) *worker {
	check(b, l.Cluster.SetPlugin(on))
	w, dir := &worker{b: b}, l.Dir(lab.User1)
	fifo := func(name string) *os.File {
		path := filepath.Join(dir, name)
		check(b, unix.Mkfifo(path, 0o600))
		check(b, os.Chown(path, lab.User1.UID, lab.User1.GID))
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		check(b, err)
		w.files = append(w.files, f)
		return f
	}
	for rank := range ranks {
		w.requests = append(w.requests, fifo("requests"+strconv.Itoa(rank)))
	}
	w.answers = bufio.NewReader(fifo("answers"))
	w.job = l.Submit(lab.User1, dir, command, "--nodelist=n1", "--ntasks="+strconv.Itoa(ranks))
	w.time("syscall", 1)
	check(b, l.Cluster.SetPlugin(true))
	return w
}

func (w *worker) ask(work string, count int) {
	for _, requests := range w.requests {
		_, err := fmt.Fprintln(requests, work, count)
		check(w.b, err)
	}
}

func (w *worker) time(work string, count int) float64 {
	w.ask(work, count)
	line, err := w.answers.ReadString('\n')
	check(w.b, err)
	nanoseconds, err := strconv.ParseFloat(strings.TrimSpace(line), 64)
	check(w.b, err)
	return nanoseconds
}

func (w *worker) stop() {
	w.ask("stop", 0)
	w.job.Wait()
	for _, f := range w.files {
		f.Close()
	}
	check(w.b, lab.Await("the recorder to end", func() (bool, error) { return recorderStatus(w.job.ID) == "", nil }))
}

func recorderStatus(job string) string {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if args, _ := os.ReadFile(dir + "/cmdline"); strings.Contains(string(args), `"Job":`+job+",") {
			status, _ := os.ReadFile(dir + "/status")
			return string(status)
		}
	}
	return ""
}

// compare times some work in two jobs that exist at once, which brings the rounds
// within milliseconds of each other.
func compare(b *testing.B, row measure.Row, work string, count, jobs int, start func(on bool) *worker) {
	var p measure.Pairs
	// Each pair of jobs has its own luck with addresses and caches.
	for range jobs {
		workers := map[bool]*worker{false: start(false), true: start(true)}
		for range 200 / max(jobs, 4) {
			p.Add(func(on bool) float64 { return workers[on].time(work, count) })
		}
		workers[true].stop()
		workers[false].stop()
	}
	row.Unit = "ns"
	p.Ratio(b, row)
}

func serialWork(l *lab.T) string {
	return "taskset -c 0 " + l.Compile(lab.Program{Source: "testdata/work.c", Flags: []string{"-O2"}})
}

func parallelWork(l *lab.T, m lab.MPI) string {
	return l.Compile(lab.Program{Source: "testdata/work.c", MPI: m, Flags: []string{"-O2", "-DWITH_MPI"}})
}

var twoCPUs = lab.MPICH.UnderMpiexec().Command + " -bind-to user:0,1 -genv UCX_TLS self,sm "

// BenchmarkTargetRunning times work inside jobs.
func BenchmarkTargetRunning(b *testing.B) {
	l := lab.Use(b)
	serial, parallel := serialWork(l), twoCPUs+parallelWork(l, lab.MPICH)
	scale := 1
	if vm.Inside() {
		scale = 20
	}
	for _, work := range []struct {
		name, what, command string
		ranks, count        int
		target              float64
	}{
		{"latency", "MPI latency, shared memory", parallel, 2, 4000, 1.005},
		{"compute", "arithmetic", serial, 1, 100, 0},
		{"thread", "creating a thread", serial, 1, 400, 1.03},
		{"command", "fork and exec", serial, 1, 40, 1.03},
	} {
		// What the probes cost every process on the node is left out here, since both jobs exist at once.
		b.Run(work.name, func(b *testing.B) {
			compare(b, measure.Row{Work: work.what, Baseline: "no plugin", Target: work.target}, work.name, work.count/scale, max(1, 20/scale), func(on bool) *worker { return startWorker(b, l, on, work.command, work.ranks) })
		})
	}
}
