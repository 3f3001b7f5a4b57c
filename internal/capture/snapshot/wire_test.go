//go:build linux

package snapshot

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
)

func TestEachBinaryIsSentByOneNode(t *testing.T) {
	content := bytes.Repeat([]byte("library "), 1000)
	digest := sha256.Sum256(content)
	binary := archive.FileItem(digest[:])
	in, out := io.Pipe()
	var nodes sync.WaitGroup
	var answers []io.Writer
	for _, node := range []string{"n1", "n2", "n3"} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close(); w.Close() })
		answers = append(answers, w)
		nodes.Go(func() {
			put := sender(node, r, &wholeLines{out: out})
			for _, item := range []archive.Item{archive.PartItem(node), binary} {
				if err := put(item, func(w io.Writer) error { _, err := w.Write(content); return err }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	go func() { nodes.Wait(); out.Close() }()

	items, err := receive(io.MultiReader(strings.NewReader("a prolog's line\n"), in), io.MultiWriter(answers...),
		func(item archive.Item, fill func(io.Writer) error) error {
			var got bytes.Buffer
			if err := fill(&got); err != nil || !bytes.Equal(got.Bytes(), content) {
				t.Errorf("%s has %d bytes (%v)", item, got.Len(), err)
			}
			return nil
		})
	if items != 4 || err != nil {
		t.Errorf("%d items came (%v), not three parts and one binary", items, err)
	}
}

// wholeLines passes text on as slurmstepd does.
type wholeLines struct {
	out  io.Writer
	rest []byte
}

func (w *wholeLines) Write(p []byte) (int, error) {
	w.rest = append(w.rest, p...)
	end := bytes.LastIndexByte(w.rest, '\n') + 1
	_, err := w.out.Write(w.rest[:end])
	w.rest = w.rest[end:]
	return len(p), err
}
