package observation

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, dir string, uid uint32) (*Writer, map[uint64]*Entry) {
	t.Helper()
	w, earlier, err := Create(dir, Origin{UID: uid, Arch: procstate.AMD64, VDSO: []byte("vdso")})
	must(t, err)
	t.Cleanup(func() { w.Close() })
	return w, earlier
}

// add writes a process whose stack pointer is 0.
func add(t *testing.T, w *Writer, pid int, stack []byte) {
	t.Helper()
	must(t, w.Put(Key{uint64(pid), 1}, append(make([]byte, RegistersSize), stack...)))
	must(t, w.Describe(uint64(pid), &Entry{
		Process:   Process{PID: pid, Status: new(uint32), Mappings: []procstate.Mapping{{Start: 1 << 20, End: 2 << 20, Path: procstate.VDSO}}},
		Occasions: []Occasion{{Event: Event{Kind: KindExit}, Samples: []Sample{{TID: pid, Part: 1}}}},
	}))
}

func contents(t *testing.T, dir string) []byte {
	t.Helper()
	file, err := os.ReadFile(filepath.Join(dir, FileName))
	must(t, err)
	return file
}

// stacks returns the first four stack bytes of each process.
func stacks(t *testing.T, file []byte) (found []string) {
	t.Helper()
	processes, _ := Read(bytes.NewReader(file), int64(len(file)))
	for _, p := range processes {
		s, err := p.Events[0].Load()
		must(t, err)
		var stack, vdso [4]byte
		s.Memory.ReadMemory(0, stack[:])
		if s.Memory.ReadMemory(1<<20, vdso[:]); string(vdso[:]) != "vdso" || p.Status == nil {
			t.Errorf("process %d has the vDSO %q and the status %v", p.PID, vdso, p.Status)
		}
		found = append(found, string(stack[:]))
	}
	return found
}

func TestFileCutShortIsWholeUpToTheCut(t *testing.T) {
	dir := t.TempDir()
	w, _ := create(t, dir, 1)
	add(t, w, 1, []byte("aaaa"))
	first := len(contents(t, dir))
	add(t, w, 2, []byte("bbbb"))
	file := contents(t, dir)
	for size := 0; size <= len(file); size++ {
		var want []string
		if size == len(file) {
			want = []string{"aaaa", "bbbb"}
		} else if size >= first {
			want = []string{"aaaa"}
		}
		if got := stacks(t, file[:size]); !slices.Equal(got, want) {
			t.Fatalf("%d of %d bytes give %q", size, len(file), got)
		}
	}
}

func TestDroppedProcessesFreeTheirSpace(t *testing.T) {
	dir := t.TempDir()
	w, _ := create(t, dir, 1)
	add(t, w, 1, []byte("kept"))
	for pid := 2; pid < 500; pid++ {
		add(t, w, pid, make([]byte, 60<<10))
		must(t, w.Drop(uint64(pid)))
	}
	if file := contents(t, dir); !slices.Equal(stacks(t, file), []string{"kept"}) || len(file) > leastWaste+1<<20 {
		t.Errorf("%d bytes hold %q", len(file), stacks(t, file))
	}
	add(t, w, 500, []byte("secret"))
	must(t, w.Erase(500))
	if file := contents(t, dir); bytes.Contains(file, []byte("secret")) || len(stacks(t, file)) != 1 {
		t.Errorf("after erasing, the file holds %q", stacks(t, file))
	}
}

func TestOnlyTheSameUsersRecordingIsContinued(t *testing.T) {
	dir := t.TempDir()
	w, _ := create(t, dir, 1)
	add(t, w, 1, []byte("aaaa"))
	add(t, w, 2, []byte("torn"))
	must(t, os.Truncate(w.path, w.end-1))
	w, earlier := create(t, dir, 1)
	add(t, w, 3, []byte("cccc"))
	if got := stacks(t, contents(t, dir)); len(earlier) != 1 || !slices.Equal(got, []string{"aaaa", "cccc"}) {
		t.Errorf("%d earlier processes, then %q", len(earlier), got)
	}
	if _, earlier = create(t, dir, 2); len(earlier) > 0 || bytes.Contains(contents(t, dir), []byte("aaaa")) {
		t.Error("another user's job has the first one's stacks")
	}
}

func TestSummarySaysWhyItIsIncomplete(t *testing.T) {
	dir := t.TempDir()
	if s := ReadSummary(dir); s.Complete || len(s.Gaps) != 1 {
		t.Errorf("with no recorder: %+v", s)
	}
	must(t, Summary{Complete: true, Faults: true}.Save(dir))
	if s := ReadSummary(dir); !s.Complete || !s.Faults || len(s.Gaps) > 0 {
		t.Errorf("as saved: %+v", s)
	}
	must(t, journal.NoteUnrecorded(dir, "refused", "key"))
	must(t, journal.NoteUnrecorded(dir, "refused again", ""))
	if s := ReadSummary(dir); s.Complete || !s.Faults || !slices.Equal(s.Gaps, []Gap{{"refused", "key"}}) {
		t.Errorf("with a step unrecorded: %+v", s)
	}
}
