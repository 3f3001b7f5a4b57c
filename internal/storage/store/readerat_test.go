//go:build linux

package store

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"
)

func readerOf(t *testing.T, s Store, data []byte) *ReaderAt {
	t.Helper()
	must(t, put(t, s, partKey, data))
	r := NewReaderAt(t.Context(), s, Object{Key: partKey, Size: int64(len(data))})
	t.Cleanup(func() { must(t, r.Close()) })
	return r
}

func TestReadingAZIPFileTakesTwoRequests(t *testing.T) {
	var file bytes.Buffer
	writer := zip.NewWriter(&file)
	for i := range 3 {
		entry, err := writer.CreateHeader(&zip.FileHeader{Name: fmt.Sprint(i), Method: zip.Store})
		must(t, err)
		_, err = entry.Write(noise(2<<20 + i))
		must(t, err)
	}
	must(t, writer.Close())

	p, cfg := startProxy(t)
	r := readerOf(t, mustOpen(t, cfg, testTuning), file.Bytes())
	p.plan()
	reader, err := zip.NewReader(r, int64(file.Len()))
	must(t, err)
	wantRequests(t, p, "GET")
	for i := range 3 {
		if got, err := fs.ReadFile(reader, fmt.Sprint(i)); err != nil || !bytes.Equal(got, noise(2<<20+i)) {
			t.Errorf("entry %d: %d bytes, %v", i, len(got), err)
		}
	}
	wantRequests(t, p, "GET GET")
}

func TestReaderAtAgreesWithBytesReader(t *testing.T) {
	for _, size := range []int{0, 100, tailSize + 1, 4 * tailSize} {
		data := noise(size)
		r := readerOf(t, mustOpen(t, fileConfig(t.TempDir()), testTuning), data)
		rapid.Check(t, func(t *rapid.T) {
			offset := rapid.Int64Range(0, int64(size)+5).Draw(t, "offset")
			length := rapid.IntRange(0, size+5).Draw(t, "length")
			got, want := make([]byte, length), make([]byte, length)
			n, err := r.ReadAt(got, offset)
			wantN, wantErr := bytes.NewReader(data).ReadAt(want, offset)
			if n != wantN || err != wantErr || !bytes.Equal(got, want) {
				t.Fatalf("got %d, %v; want %d, %v and the same bytes", n, err, wantN, wantErr)
			}
		})
	}
}

func TestReaderAtConcurrently(t *testing.T) {
	const section = 300_000
	_, cfg := startServer(t)
	data := noise(12 * section)
	r := readerOf(t, mustOpen(t, cfg, testTuning), data)
	got := make([]bytes.Buffer, 12)
	var group errgroup.Group
	for i := range got {
		group.Go(func() error {
			_, err := got[i].ReadFrom(io.NewSectionReader(r, int64(i)*section, section))
			return err
		})
	}
	must(t, group.Wait())
	for i := range got {
		if !bytes.Equal(got[i].Bytes(), data[i*section:][:section]) {
			t.Errorf("section %d differs", i)
		}
	}

	must(t, r.Close())
	if _, err := r.ReadAt(make([]byte, 1), 0); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
