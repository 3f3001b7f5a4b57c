package archive_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zip"
	"github.com/ugorji/go/codec"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/memcap"
)

var (
	sampleFile = []byte("\x7fELF and so on")
	sampleCore = bytes.Join([][]byte{[]byte("\x7fELF"), noise(1, 5000), bytes.Repeat([]byte("text"), 3000)}, make([]byte, 9000))
)

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func fileItem(content []byte) archive.Item {
	sum := sha256.Sum256(content)
	return archive.FileItem(sum[:])
}

func samplePart() *archive.Part {
	start := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	b := archive.NewBuilder(&archive.Part{
		ID: "n2.1767323045.1767323105.abc", Start: start, End: start.Add(time.Minute),
		Job:     archive.Job{Cluster: "lab", ID: 123, Alias: "120_3", UID: 1000, Nodes: "n[1-2]", Status: 139},
		Node:    archive.Node{Name: "n2", Arch: "amd64"},
		Modules: []archive.Module{{Path: "/home/\xff/app", BuildID: "abcd", File: fileItem(sampleFile)}},
		Texts:   []archive.Text{{Kind: archive.TextOutput, Path: "out", Size: 99, Head: []byte("a"), Tail: []byte("z")}},
	})
	b.Steps = []archive.Step{{ID: "0", Env: b.AddEnv([]string{"A=1", "B=2"}), Tasks: []archive.Task{{ID: 2, PID: 273}}}}
	stack := b.AddStack(archive.Stack{Frames: []archive.Frame{{Offset: 0x1165, Function: "pack", File: "halo.c", Line: 118}}})
	b.Processes = []archive.Process{{
		PID: 273, Step: "0", Rank: &archive.Rank{Number: 2}, Env: b.AddEnv([]string{"A=1", "PMI_RANK=2"}),
		Modules: b.AddModuleSet([]int{0}),
		Snapshots: []archive.Snapshot{{
			Source: archive.SourceCore, Signal: &archive.Signal{Number: 11, Code: 1, Address: new(uint64(0))},
			Threads: []archive.Thread{{ID: 273, Stack: stack}}, Core: archive.CoreItem(b.ID, 0),
		}},
	}}
	b.AddGap("capture.output_limit", "the middle is missing")
	return b.Part
}

func build(t testing.TB, fill func(*archive.Writer) error) []byte {
	t.Helper()
	var out bytes.Buffer
	w := archive.NewWriter(&out)
	if err := errors.Join(fill(w), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func sample(t testing.TB) []byte {
	return build(t, func(w *archive.Writer) error {
		p := samplePart()
		return errors.Join(w.WriteNote("README.txt", []byte("a note")), w.WritePart(p),
			w.WriteCore(archive.CoreItem(p.ID, 0), bytes.NewReader(sampleCore)),
			w.WriteFile(fileItem(sampleFile), bytes.NewReader(sampleFile)))
	})
}

func open(data []byte) (*archive.Reader, error) {
	return archive.NewReader(bytes.NewReader(data), int64(len(data)))
}

// readSample returns nil if r gives back all that sample put in, and errDiffers
// if it gives something else without complaint.
func readSample(r *archive.Reader) error {
	want := samplePart()
	part, err := r.ReadPart(archive.PartItem(want.ID))
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := r.ReadFile(fileItem(sampleFile), &file); err != nil {
		return err
	}
	core, err := readCore(r, archive.CoreItem(want.ID, 0))
	if err != nil {
		return err
	}
	if diff := cmp.Diff(want, part); diff != "" || !bytes.Equal(file.Bytes(), sampleFile) || !bytes.Equal(core, sampleCore) {
		return errors.Join(errDiffers, errors.New(diff))
	}
	return r.Verify()
}

var errDiffers = errors.New("the content differs")

func readCore(f archive.Finder, item archive.Item) ([]byte, error) {
	core, err := archive.OpenCore(f, item)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(core, 0, core.Size()))
}

func TestRoundTripAndJoin(t *testing.T) {
	r, err := open(sample(t))
	if err != nil {
		t.Fatal(err)
	}
	joined, err := open(build(t, func(w *archive.Writer) (err error) {
		for _, item := range r.Items() {
			err = errors.Join(err, w.Copy(r, item))
		}
		return err
	}))
	if err := errors.Join(err, readSample(r), readSample(joined)); err != nil {
		t.Error(err)
	}
	if _, err := r.Find("cores/other"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("finding what is not there: %v", err)
	}
}

func TestNoCutOrAlteredByteGivesWrongContent(t *testing.T) {
	whole := sample(t)
	for i := range whole {
		if _, err := open(whole[:i]); !errors.Is(err, archive.ErrDamaged) && !errors.Is(err, archive.ErrNotArchive) {
			t.Fatalf("cut to %d bytes: %v", i, err)
		}
		altered := bytes.Clone(whole)
		altered[i] ^= 0x10
		if r, err := open(altered); err == nil && errors.Is(readSample(r), errDiffers) {
			t.Fatalf("byte %d was altered unnoticed", i)
		}
	}
}

// forge writes a ZIP file whose manifest vouches for one entry.
func forge(t *testing.T, format int, header *zip.FileHeader, content []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	z := zip.NewWriter(&out)
	w, err := z.CreateHeader(header)
	if err == nil {
		_, err = w.Write(content)
	}
	if err == nil {
		w, err = z.Create("jobcrash.cbor")
	}
	if err == nil {
		sum := sha256.Sum256(content)
		err = codec.NewEncoder(w, &codec.CborHandle{}).Encode(map[string]any{
			"format": format, "a later field": 1,
			"entries": []any{map[string]any{"name": header.Name, "size": len(content), "sha256": sum[:]}},
		})
	}
	if err := errors.Join(err, z.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestRefusals(t *testing.T) {
	memcap.Allow(t, 384)
	link := &zip.FileHeader{Name: "files/a/content"}
	link.SetMode(fs.ModeSymlink)
	part := func() *zip.FileHeader { return &zip.FileHeader{Name: "parts/p/part.cbor"} }
	manyProcesses := append([]byte("\xa1\x69processes\x9f"), bytes.Repeat([]byte{0xa0}, archive.MaxRecordElements)...)
	for name, c := range map[string]struct {
		data []byte
		want error
		text string
	}{
		"not a ZIP": {[]byte("hello"), archive.ErrNotArchive, "not a ZIP"},
		"newer":     {forge(t, archive.FormatVersion+1, part(), nil), archive.ErrNewerFormat, "upgrade"},
		"dot-dot":   {forge(t, 1, &zip.FileHeader{Name: "files/../content"}, nil), archive.ErrDamaged, "may not be named"},
		"link":      {forge(t, 1, link, []byte("/etc/passwd")), archive.ErrDamaged, "is a link"},
		"bomb": {
			forge(t, 1, &zip.FileHeader{Name: "files/a/content", Method: zip.Deflate}, make([]byte, 64<<20)),
			archive.ErrLimit, "bomb",
		},
		"too many elements": {forge(t, 1, part(), manyProcesses), archive.ErrLimit, "elements"},
		"too deep":          {forge(t, 1, part(), append([]byte("\xa1\x61x"), bytes.Repeat([]byte{0x81}, 1e5)...)), archive.ErrLimit, "levels"},
		"wild index":        {forge(t, 1, part(), []byte("\xa1\x6bmodule_sets\x81\x81\x05")), archive.ErrDamaged, "module 5 of 0"},
	} {
		r, err := open(c.data)
		if err == nil {
			_, err = r.ReadPart("parts/p")
		}
		if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s: got %v, want %v and %q", name, err, c.want, c.text)
		}
	}
}

func TestUnknownFieldsAreIgnored(t *testing.T) {
	r, err := open(forge(t, 1, &zip.FileHeader{Name: "parts/p/part.cbor"}, []byte("\xa2\x65later\x81\x01\x66writer\x62v9")))
	if err != nil {
		t.Fatal(err)
	}
	if p, err := r.ReadPart("parts/p"); err != nil || p.Writer != "v9" {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestFileOfZerosIsNotTakenForABomb(t *testing.T) {
	zeros := make([]byte, 32<<20)
	r, err := open(build(t, func(w *archive.Writer) error { return w.WriteFile(fileItem(zeros), bytes.NewReader(zeros)) }))
	if err != nil {
		t.Fatal(err)
	}
	if err := r.Verify(); err != nil {
		t.Error(err)
	}
}

func TestAMillionAbsentCoresFitTheManifest(t *testing.T) {
	r, err := open(build(t, func(w *archive.Writer) error {
		for n := range 1 << 20 {
			w.Omit(archive.CoreItem("p", n), "left out by upload.job_limit")
		}
		return nil
	}))
	if err != nil || len(r.Omitted()) == 0 {
		t.Error(err)
	}
}

func TestFileMustMatchItsName(t *testing.T) {
	if err := archive.NewWriter(io.Discard).WriteFile(fileItem(sampleFile), strings.NewReader("other")); err == nil {
		t.Error("it was accepted")
	}
}

func FuzzReader(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := open(data); err == nil && errors.Is(readSample(r), errDiffers) && r.Verify() != nil {
			t.Error("damaged content was read without complaint")
		}
	})
}
