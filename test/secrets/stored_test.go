package secrets_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// Release 1 hid a few variables in a part's environments, and nothing else.
func TestArchiveThatItsNodesDidNotScrub(t *testing.T) {
	t.Parallel()
	l, p := lab.Use(t), planted{}
	dir := l.Dir(lab.User1)
	crash := l.Exec(lab.Command{
		User: lab.User1, Dir: dir, Args: []string{"sh", "-c", `ulimit -c unlimited; exec "$@"`, "sh", leaker(l), p.plant("{script}")},
		Env: []string{"ECHO=API_TOKEN,DB_PASS", p.plant("API_TOKEN={only in the cores}"), p.plant("DB_PASS={variable}")},
	})
	cores := must(filepath.Glob(dir + "/core*"))(t)
	if len(cores) != 1 {
		t.Fatalf("no core: %+v", crash)
	}
	full := must(os.ReadFile(cores[0]))(t)
	slim := must(io.ReadAll(must(corefile.Open(bytes.NewReader(full), int64(len(full))))(t).Slim(1 << 30)))(t)

	rank := madeup.Rank{Stack: "fail:15 main:32", Status: 11, Env: []string{"API_TOKEN=" + archive.Redacted, "SITE_DSN=" + archive.Redacted, p.plant("DB_PASS={variable}")}}
	job := madeup.Job{ID: 7, Nodes: 2, PerNode: 2, Rank: func(int) madeup.Rank { return rank }, Output: crash.Stdout + p.plant("sent {option}\n+ SITE_DSN={named by the site}\n")}
	first, second := job.Part(0), job.Part(1)
	script := p.plant("PASSED_TOKEN={script}\n")
	first.Texts = append(first.Texts, archive.Text{Kind: archive.TextScript, Size: int64(len(script)), Head: []byte(script)})
	second.Processes[0].Args = []string{"/work/tide", "--api-key", p.plant("{option}")}
	second.Memory = archive.MemoryItem(second.ID)
	for i := range second.Processes {
		snapshot := &second.Processes[i].Snapshots[0]
		snapshot.Core, snapshot.Slim, snapshot.Image = archive.CoreItem(second.ID, i), i == 0, 1
	}
	image := must(archive.EncodeImage(&archive.Image{Segments: []archive.Segment{{Address: 0x7000, Data: []byte(crash.Stdout)}}}))(t)

	// The full core comes second, so that it has pages in the slim one's blocks.
	var file bytes.Buffer
	w, pool := archive.NewWriter(&file), archive.NewPool(1)
	must(0, errors.Join(
		w.WritePart(first), w.WritePart(second), w.WriteCore(second.Memory, bytes.NewReader(image)),
		pool.WriteCore(w, archive.CoreItem(second.ID, 0), bytes.NewReader(slim)),
		pool.WriteCore(w, archive.CoreItem(second.ID, 1), bytes.NewReader(full)),
		w.Close(), os.WriteFile(dir+"/old.zip", file.Bytes(), 0o644),
	))(t)

	s := newSearch(t, p)
	s.everyVerb(l, dir, "old.zip", "--rank=2", "--rank=3")
	if len(s.full) != 1 || !s.full[sha256.Sum256(full)] || s.slim == 0 || s.memory == 0 {
		t.Errorf("it read %d full cores, %d slim ones and %d memory items, or the full one has changed", len(s.full), s.slim, s.memory)
	}
}
