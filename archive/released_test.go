package archive_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/ugorji/go/codec"

	"github.com/jobcrash/jobcrash/archive"
)

// numericCores made the writer of format 1 choose each filter, and refer from one core to another.
func numericCores() [][]byte {
	const size = 64 << 10
	return [][]byte{numbers(0, size), numbers(1, size), numbers(2, size), slices.Concat(noise(1, 48), numbers(1, size))}
}

// released opens a file that shows what a format looks like. It must never be written again.
func released(t *testing.T, name string) *archive.Reader {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	r, openErr := open(data)
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	return r
}

func wantCores(t *testing.T, r *archive.Reader, cores ...[]byte) {
	t.Helper()
	for i, want := range cores {
		if got, err := readCore(r, archive.CoreItem("p", i)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("core %d differs (%v)", i, err)
		}
	}
}

func TestFormat1Opens(t *testing.T) {
	if err := readSample(released(t, "format1.zip")); err != nil {
		t.Error(err)
	}
	wantCores(t, released(t, "format1-cores.zip"), numericCores()...)
}

func TestFormat2Opens(t *testing.T) {
	wantCores(t, released(t, "format2-cores.zip"), arrays(), arrays()[4096:])
}

// A reader of format 1 goes by this number to refuse an archive.
func TestFormatIsRaisedOnlyForWhatNeedsIt(t *testing.T) {
	old, newer := released(t, "format1-cores.zip"), released(t, "format2-cores.zip")
	const first, second = "cores/p.0", "cores/p.1"
	for name, c := range map[string]struct {
		fill func(*archive.Writer) error
		want int
	}{
		"a part":            {func(w *archive.Writer) error { return w.WritePart(samplePart()) }, 1},
		"noise":             {func(w *archive.Writer) error { return w.WriteCore(first, bytes.NewReader(noise(1, 1<<20))) }, 1},
		"numbers":           {func(w *archive.Writer) error { return w.WriteCore(first, bytes.NewReader(arrays())) }, 2},
		"an old core":       {func(w *archive.Writer) error { return errors.Join(w.Copy(old, first), w.CopyCore(old, second)) }, 1},
		"a new core, whole": {func(w *archive.Writer) error { return w.CopyCore(newer, second) }, 2},
		"new, and then old": {func(w *archive.Writer) error { return errors.Join(w.Copy(newer, first), w.Copy(old, second)) }, 2},
		"only references to another archive's numbers": {func(w *archive.Writer) error {
			pool, core := archive.NewPool(1), positions(8, 1<<20)
			return errors.Join(pool.WriteCore(archive.NewWriter(io.Discard), first, bytes.NewReader(core)),
				pool.WriteCore(w, second, bytes.NewReader(core)))
		}, 2},
	} {
		data := build(t, c.fill)
		z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		var manifest struct {
			Format int `codec:"format"`
		}
		record, err := z.Open("jobcrash.cbor")
		if err == nil {
			err = codec.NewDecoder(record, &codec.CborHandle{}).Decode(&manifest)
		}
		if err != nil || manifest.Format != c.want {
			t.Errorf("%s: format %d, want %d (%v)", name, manifest.Format, c.want, err)
		}
	}
}
