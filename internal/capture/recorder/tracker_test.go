//go:build linux

package recorder

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/capture/recorder/control"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// Above any real pid, so that no inspection finds a process.
const task = 1 << 23

// script feeds a tracker the records that the kernel would write.
type script struct {
	*tracker
	t *testing.T
}

func newScript(t *testing.T) script {
	s, err := openStore(control.Settings{Dir: t.TempDir(), SpoolLimit: 256 << 20})
	if err != nil {
		t.Fatal(err)
	}
	sc := script{newTracker(0, s), t}
	sc.setuidUnseen = false
	sc.follow(control.Request{PID: task, Stepd: 1, Step: "0"}, perf.Now())
	sc.run(task, "/bin/sh", "/lib/libc.so")
	return sc
}

func (s script) play(records ...perf.Record) {
	for _, r := range records {
		if r.Time = perf.Now(); r.TID == 0 {
			r.TID = r.PID
		}
		if r.Kind == perf.Deliver || r.Kind == perf.Exit {
			r.Registers = make([]byte, observation.RegistersSize)
		}
		s.apply(&r)
	}
}

func (s script) run(pid int, files ...string) {
	s.play(perf.Record{Kind: perf.Exec, PID: pid})
	for i, file := range files {
		s.play(perf.Record{Kind: perf.Map, PID: pid, Start: uint64(i+1) << 12, End: uint64(i+2) << 12, Path: []byte(file)})
	}
}

func (s script) fork(parent, pid int) { s.play(perf.Record{Kind: perf.Fork, PID: pid, Parent: parent}) }

func (s script) kill(pid, signal int) {
	s.play(perf.Record{Kind: perf.Deliver, PID: pid, Signal: signal}, perf.Record{Kind: perf.Gone, PID: pid})
}

// kept returns pids counted from the task's.
func (s script) kept() (pids []int) {
	file, _ := os.ReadFile(filepath.Join(s.store.dir, observation.FileName))
	processes, err := observation.Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		s.t.Fatal(err)
	}
	for _, p := range processes {
		pids = append(pids, p.PID-task)
	}
	return pids
}

func TestOnlyTrustedDescendantsAreKept(t *testing.T) {
	s := newScript(t)
	s.fork(task, task+1)
	s.kill(task+1, 11)

	// A stranger, and its child.
	s.fork(task+2, task+3)
	s.kill(task+3, 11)
	s.kill(task+2, 11)

	// A setuid program, and its child.
	s.fork(task, task+4)
	s.play(perf.Record{Kind: perf.Exec, PID: task + 4}, perf.Record{Kind: perf.Gone, PID: task + 4})
	s.fork(task+4, task+5)
	s.run(task+5, "/bin/sh")
	s.kill(task+5, 11)
	s.kill(task+4, 11)

	// A task that is still a copy of slurmstepd, and a helper that it runs.
	s.follow(control.Request{PID: task + 6, Stepd: 1, Step: "1"}, perf.Now())
	s.fork(task+6, task+7)
	s.run(task+7, "/bin/sh")
	s.kill(task+7, 11)
	s.kill(task+6, 11)

	// A program that the kernel would not mark if it were setuid.
	s.fork(task, task+9)
	s.setuidUnseen = true
	s.run(task+9, "/bin/su")
	s.kill(task+9, 11)

	// One whose exec may have been lost.
	s.fork(task, task+8)
	s.recheckAll()
	s.kill(task+8, 11)

	if got := s.kept(); !slices.Equal(got, []int{1}) || len(s.processes) != 1 {
		t.Errorf("kept %v, and still follows %d", got, len(s.processes))
	}
}

func TestLatestRanksAndFirstFaultsStay(t *testing.T) {
	s := newScript(t)
	const faults, ranks = 200, 2100
	for pid := task + 1; pid <= task+faults+ranks; pid++ {
		if s.fork(task, pid); pid <= task+faults {
			s.kill(pid, 11)
			continue
		}
		s.run(pid, "/bin/app", "/lib/libmpi.so.12")
		s.play(perf.Record{Kind: perf.Exit, PID: pid}, perf.Record{Kind: perf.Gone, PID: pid})
	}
	kept := s.kept()
	for pid, want := range map[int]bool{1: true, 64: true, 65: false, faults: true, faults + 1: false, faults + ranks: true} {
		if slices.Contains(kept, pid) != want {
			t.Errorf("process %d kept: %v", pid, !want)
		}
	}
	if summary := s.store.report(true); !summary.Complete || len(summary.Gaps) != 1 {
		t.Errorf("summary %+v", summary)
	}
}

func TestThreadsWithoutSamplesAreCounted(t *testing.T) {
	s := newScript(t)
	s.store.ringFull = true
	s.play(perf.Record{Kind: perf.Fork, PID: task, Parent: task, TID: task + 1})
	s.kill(task, 9)
	s.play(perf.Record{Kind: perf.Gone, PID: task, TID: task + 1})
	if summary := s.store.report(true); summary.Complete || s.store.lostThreads != 1 || !summary.Killed {
		t.Errorf("%d threads lost, summary %+v", s.store.lostThreads, summary)
	}
}

func TestLaterMappingSplitsAnEarlierOne(t *testing.T) {
	var p process
	p.addMapping(&perf.Record{Start: 0x1000, End: 0x5000, Path: []byte("/a")})
	p.addMapping(&perf.Record{Start: 0x2000, End: 0x3000, Path: []byte("/b (deleted)")})
	p.addMapping(&perf.Record{Start: 0x3000, End: 0x4000, Path: []byte("//anon")})
	want := []procstate.Mapping{
		{Start: 0x1000, End: 0x2000, Path: "/a"},
		{Start: 0x2000, End: 0x3000, Path: "/b", Deleted: true},
		{Start: 0x4000, End: 0x5000, Offset: 0x3000, Path: "/a"},
	}
	if diff := cmp.Diff(want, p.Mappings); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheKernelReportsAKill(t *testing.T) {
	const text = ",812,5000,-;Memory cgroup out of memory: Killed process 42 (a b) total-vm:9kB, anon-rss:1kB, file-rss:2kB, shmem-rss:4kB, UID:5\n"
	if pid, resident, ok := parseKill([]byte("3" + text)); !ok || pid != 42 || resident != 7<<10 {
		t.Error(pid, resident, ok)
	}
	if _, _, ok := parseKill([]byte("11" + text)); ok {
		t.Error("a line from user space was believed")
	}
}

func TestRawCoresOfAJobAreBounded(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		share, size int64
		admitted    int
		setting     string
	}{
		"ranks of 100 MiB":      {16 << 30, 100 * mib, 2, "capture.full_cores"},
		"a loop of small ones":  {16 << 30, mib, 66, "capture.full_cores"},
		"many nodes":            {150 * mib, 100 * mib, 1, "capture.raw_limit"},
		"larger than the share": {50 * mib, 100 * mib, 1, "capture.raw_limit"},
	} {
		r := rawCores{loan: &control.Loan{Share: c.share, Large: 2}}
		for i := range c.admitted {
			if why := r.admitCore(c.size); why.Reason != "" {
				t.Fatalf("%s: core %d was refused: %v", name, i, why)
			}
		}
		if why := r.admitCore(c.size); why.Setting != c.setting {
			t.Errorf("%s: the core after %d met %+v", name, c.admitted, why)
		}
	}
}

func TestRecordingsShareTheNodesLimit(t *testing.T) {
	const limit = 64 << 20
	spool, sample := t.TempDir(), make([]byte, 60<<10)
	var total int64
	for job := range uint32(128) {
		dir, err := os.MkdirTemp(spool, "")
		if err != nil {
			t.Fatal(err)
		}
		s, err := openStore(control.Settings{Dir: dir, Job: job, SpoolLimit: limit})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.close() })
		kept := 0
		for s.put(observation.Key{Owner: s.newOwner(), Part: 1}, sample) {
			kept++
		}
		if total += s.file.Size(); kept == 0 {
			t.Fatalf("job %d could keep nothing", job)
		}
	}
	if total > limit {
		t.Errorf("the recordings hold %d MiB", total>>20)
	}
}

func TestTheVDSOIsRead(t *testing.T) {
	if image := readVDSO(); !bytes.HasPrefix(image, []byte("\x7fELF")) || len(image)%os.Getpagesize() != 0 {
		t.Errorf("read %d bytes", len(image))
	}
}
