package share_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/share"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

func open(t *testing.T, data []byte) *jobdata.Job {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.zip")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	job, err := jobdata.OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { job.Close() })
	return job
}

// build returns a job of one node, whose rank 1 exited with status 1.
func build(t *testing.T, change func(p *archive.Part, addFile func([]byte) archive.Item)) *jobdata.Job {
	t.Helper()
	origin := madeup.Rank{Stack: "solve:7 main:9", Status: 1 << 8}
	p := madeup.Job{ID: 7, Nodes: 1, PerNode: 4, Rank: madeup.Except(map[int]madeup.Rank{1: origin})}.Part(0)
	var file bytes.Buffer
	w := archive.NewWriter(&file)
	var err error
	change(p, func(content []byte) archive.Item {
		sum := sha256.Sum256(content)
		err = errors.Join(err, w.WriteFile(archive.FileItem(sum[:]), bytes.NewReader(content)))
		return archive.FileItem(sum[:])
	})
	p.Processes[1].Snapshots[0].Core = archive.CoreItem(p.ID, 0)
	err = errors.Join(err, w.WriteCore(archive.CoreItem(p.ID, 0), strings.NewReader("MARK core")),
		w.WriteNote("report.txt", []byte("MARK report")), w.WritePart(p), w.Close())
	if err != nil {
		t.Fatal(err)
	}
	return open(t, file.Bytes())
}

// send returns the shared job, all of its entries decompressed, and what its owner is told.
func send(t *testing.T, job *jobdata.Job) (shared *jobdata.Job, content, told string) {
	t.Helper()
	var file, all, printed bytes.Buffer
	kept, err := share.Write(&file, job)
	if err != nil || file.Len() >= share.MaxSize {
		t.Fatalf("wrote %d bytes: %v", file.Len(), err)
	}
	kept.Print(&printed)
	z, err := zip.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		t.Fatal(err)
	}
	z.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	for _, f := range z.File {
		if strings.HasPrefix(f.Name, "cores/") || strings.HasPrefix(f.Name, "memory/") {
			t.Errorf("it holds %s", f.Name)
		}
		r, err := f.Open()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.Copy(&all, r); err != nil {
			t.Fatal(err)
		}
	}
	shared = open(t, file.Bytes())
	before, after := analysis.Judge(job).Verdict, analysis.Judge(shared).Verdict
	if err := shared.Verify(nil); err != nil || before.Summary != after.Summary || before.Signature != after.Signature {
		t.Errorf("%q became %q (%v)", before.Summary, after.Summary, err)
	}
	return shared, all.String(), printed.String()
}

func TestNothingPrivateLeaves(t *testing.T) {
	chatter := strings.Repeat("MARK output\n", 500)
	traceback := "Traceback (most recent call last):\n  File \"/work/solve.py\", line 7, in step\n    x = y\nValueError: bad mesh\n"
	job := build(t, func(p *archive.Part, addFile func([]byte) archive.Item) {
		private := []string{"INPUT=MARK value", "MARK_NAME=1", "OMPI_ARGV=MARK argv", "SLURM_EXPORT_ENV=ALL,A=MARK", "SLURM_JWT=MARK"}
		p.Environments[0] = slices.Sorted(slices.Values(slices.Concat(p.Environments[0], private, []string{"UCX_TLS=rc,self"})))
		p.Job.Account, p.Job.Dir = "MARK account", "/MARK/job"
		step, rank := &p.Steps[0], &p.Processes[1]
		step.Args, rank.Args = []string{"/work/tide", "MARK step"}, []string{"/work/tide MARK title", "-n", "MARK rank"}
		step.Env = &archive.Env{Set: []string{"A=MARK step"}}
		rank.Env.Set, rank.Env.Unset = append(rank.Env.Set, "B=MARK set"), []string{"MARK_NAME"}
		step.Tasks[0].Dir, step.Tasks[0].Stdout, rank.Dir = "/MARK/task", "/MARK/out", "/MARK/rank"
		p.Processes = append(p.Processes, archive.Process{
			PID: 9, Executable: "/usr/bin/mpiexec", Modules: archive.None,
			Args: []string{"mpiexec", "-n", "4", "-genv", "A", "MARK genv", "./tide", "-n", "MARK"},
		})
		p.Modules[0].File, p.Modules[0].DebugFile = addFile([]byte("MARK program")), addFile([]byte("MARK debug"))
		p.Modules[0].MPI = p.Modules[1].MPI // as in a static program
		p.Modules[1].File = addFile([]byte("the MPI library"))
		p.Modules[2] = archive.Module{Path: "/home/ada/libmpi_solver.so", File: addFile([]byte("MARK library"))}
		p.Texts = []archive.Text{
			{Kind: archive.TextScript, Head: []byte("MARK script")},
			{Kind: "side-log", Path: "/work/CRASH", Head: []byte("MARK side log\n")},
			{Kind: archive.TextOutput, Path: "/MARK/out", Head: []byte(chatter + traceback + chatter), Tail: []byte(chatter + strings.Repeat("the end\n", 40))},
		}
	})
	shared, content, told := send(t, job)
	if i := strings.Index(content, "MARK"); i >= 0 {
		t.Errorf("it holds %q", content[max(0, i-20):min(len(content), i+40)])
	}
	for _, want := range []string{"UCX_TLS=rc,self", "the MPI library", "the end\n", "ValueError: bad mesh"} {
		if !strings.Contains(content, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	if r := analysis.Judge(shared); !strings.Contains(r.Verdict.Message, "bad mesh") || !slices.Equal(r.Launchers[0].Command, []string{"mpiexec", "-n", "4", "..."}) {
		t.Errorf("the verdict is %q, and the launcher %q", r.Verdict.Summary, r.Launchers[0].Command)
	}
	if !strings.Contains(told, "UCX_TLS") || !strings.Contains(told, "libmpich.so.12") || strings.Contains(told, "now reads") {
		t.Errorf("its owner is told:\n%s", told)
	}
}

func TestLibraryThatDoesNotFitIsLeftOut(t *testing.T) {
	_, content, told := send(t, build(t, func(p *archive.Part, addFile func([]byte) archive.Item) {
		noise := make([]byte, share.MaxSize)
		rand.Read(noise)
		p.Modules[1].File, p.Modules[2].File = addFile(noise), addFile([]byte("the C library"))
	}))
	if !strings.Contains(content, "the C library") || !strings.Contains(told, "Too large to fit: libmpich.so.12") {
		t.Errorf("its owner is told:\n%s", told)
	}
}

func TestLibraryIsMeasuredAsItIsPacked(t *testing.T) {
	job := build(t, func(p *archive.Part, addFile func([]byte) archive.Item) {
		p.Modules[1].File = addFile(bytes.Repeat([]byte("the MPI library "), share.MaxSize/8))
	})
	packed, err := zip.OpenReader(job.Name)
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	var stored bytes.Buffer
	z := zip.NewWriter(&stored)
	for _, f := range packed.File {
		content, readErr := fs.ReadFile(packed, f.Name)
		w, err := z.CreateHeader(&zip.FileHeader{Name: f.Name, Method: zip.Store})
		if err == nil {
			_, err = w.Write(content)
		}
		if err := errors.Join(readErr, err); err != nil {
			t.Fatal(err)
		}
	}
	if err := z.Close(); err != nil {
		t.Fatal(err)
	}
	if _, content, told := send(t, open(t, stored.Bytes())); !strings.Contains(content, "the MPI library") {
		t.Errorf("its owner is told:\n%s", told)
	}
}

func TestReplaySharedCopyHasTheSameVerdict(t *testing.T) {
	replay.Each(t, func(t *testing.T, c replay.Case, whole *analysis.Report) {
		var file bytes.Buffer
		if _, err := share.Write(&file, c.Job(t)); err != nil {
			t.Fatal(err)
		}
		if v := analysis.Judge(open(t, file.Bytes())).Verdict; v.Summary != whole.Verdict.WithoutArguments() || v.Signature != whole.Verdict.Signature {
			t.Errorf("\n  whole %s\nshared %s", whole.Verdict.Summary, v.Summary)
		}
	})
}
