package secrets_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/lab"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// planted has the name of a secret under each eight bytes of its value, which is what a register holds.
type planted map[uint64]string

// plant returns text with a new secret in place of each {name}.
func (p planted) plant(text string) string {
	pieces := strings.Split(text, "{")
	for i, piece := range pieces[1:] {
		name, rest, _ := strings.Cut(piece, "}")
		sum := sha256.Sum256([]byte(name))
		value := strings.NewReplacer("+", "7", "/", "3").Replace(base64.StdEncoding.EncodeToString(sum[:18]))
		for at := 0; at+8 <= len(value); at++ {
			p[binary.LittleEndian.Uint64([]byte(value[at:]))] = name
		}
		pieces[i+1] = value + rest
	}
	return strings.Join(pieces, "")
}

// without returns the secrets but for some.
func (p planted) without(names ...string) planted {
	rest := maps.Clone(p)
	maps.DeleteFunc(rest, func(_ uint64, name string) bool { return slices.Contains(names, name) })
	return rest
}

// in names the secrets of which data has a piece.
func (p planted) in(data []byte) []string {
	found, run := map[string]bool{}, 0
	for i, c := range data {
		if run++; c < '0' || c > 'z' {
			run = 0
		} else if run >= 8 {
			found[p[binary.LittleEndian.Uint64(data[i-7:])]] = true
		}
	}
	delete(found, "")
	return slices.Sorted(maps.Keys(found))
}

// search is one test's look for its secrets.
type search struct {
	*testing.T
	planted
	// full has the digests of the full cores that were met, and slim and memory count the other raw memory.
	full         map[[sha256.Size]byte]bool
	slim, memory int
}

func newSearch(t *testing.T, p planted) *search {
	return &search{T: t, planted: p, full: map[[sha256.Size]byte]bool{}}
}

func (s *search) bytes(where string, data []byte) {
	s.Helper()
	if found := s.in(data); len(found) > 0 {
		s.Errorf("%s holds %s", where, strings.Join(found, ", "))
	}
}

// items is the archives of one job.
type items map[archive.Item]*archive.Reader

func (a items) Find(item archive.Item) (*archive.Reader, error) {
	if a[item] == nil {
		return nil, fs.ErrNotExist
	}
	return a[item], nil
}

// archives searches what some ZIP files of one job hold, decompressed and decoded.
func (s *search) archives(where string, files ...[]byte) {
	s.Helper()
	all, isFull := items{}, map[archive.Item]bool{}
	for _, file := range files {
		r := must(archive.NewReader(bytes.NewReader(file), int64(len(file))))(s.T)
		for _, item := range r.Items() {
			if all[item] = r; item.Kind() != archive.KindPart {
				continue
			}
			for _, p := range must(r.ReadPart(item))(s.T).Processes {
				for _, snapshot := range p.Snapshots {
					isFull[snapshot.Core] = snapshot.Core != "" && !snapshot.Slim
				}
			}
		}
	}
	for _, file := range files {
		z := must(zip.NewReader(bytes.NewReader(file), int64(len(file))))(s.T)
		z.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
		for _, f := range z.File {
			if !isFull[archive.Item(filepath.Dir(f.Name))] {
				s.bytes(where+": "+f.Name, must(io.ReadAll(must(f.Open())(s.T)))(s.T))
			}
		}
	}
	for item := range all {
		if item.Kind() != archive.KindCore && item.Kind() != archive.KindMemory {
			continue
		}
		core := must(archive.OpenCore(all, item))(s.T)
		data := must(io.ReadAll(io.NewSectionReader(core, 0, core.Size())))(s.T)
		switch {
		case isFull[item]:
			if s.full[sha256.Sum256(data)] = true; len(s.in(data)) == 0 {
				s.Errorf("%s: the full core %s was changed, or the search is blind", where, item)
			}
			continue
		case item.Kind() == archive.KindCore:
			s.slim++
		default:
			s.memory++
			s.registers(where, all, item)
		}
		s.bytes(where+": "+string(item), data)
	}
}

// registers searches those of a memory item, which has their bytes in another order.
func (s *search) registers(where string, all items, item archive.Item) {
	for n := 1; ; n++ {
		image, err := archive.ReadImage(all, item, n)
		if err != nil {
			return
		}
		for _, thread := range image.Threads {
			for _, value := range thread.Registers {
				s.bytes(where+": a register", binary.LittleEndian.AppendUint64(nil, value))
			}
		}
	}
}

func (s *search) folder(dir string) {
	s.Helper()
	must(0, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if data := must(os.ReadFile(path))(s.T); !s.full[sha256.Sum256(data)] {
				s.bytes(path, append(data, path...))
			}
		}
		return err
	}))(s.T)
}

// jobcrash searches what a verb prints, and returns that.
func (s *search) jobcrash(l *lab.T, dir string, args ...string) string {
	s.Helper()
	out := l.Run(lab.User1, dir, append([]string{"jobcrash"}, args...)...)
	// The recorder may be too late for the environment of a process that ends at once.
	if out.Status != 0 && !strings.Contains(out.Stderr, "environment of that rank was not recorded") {
		s.Fatalf("jobcrash %q: %+v", args, out)
	}
	s.bytes("the output of "+strings.Join(args, " "), []byte(out.Stdout+out.Stderr))
	return out.Stdout + out.Stderr
}

// everyVerb searches all that the reading verbs make of a job, and leaves it extracted in dir/x.
func (s *search) everyVerb(l *lab.T, dir, job string, narrowed ...string) {
	s.Helper()
	for _, verb := range []string{"show --full", "show --json", "stacks", "env", "report", "report --format=html"} {
		s.jobcrash(l, dir, append(strings.Fields(verb), job)...)
	}
	for _, option := range append([]string{"--no-cores=false", "--no-cores", "--share"}, narrowed...) {
		before := s.full
		s.full = map[[sha256.Size]byte]bool{}
		told := s.jobcrash(l, dir, "fetch", job, "-o", "fetched.zip", option)
		s.archives("fetch "+option, must(os.ReadFile(dir+"/fetched.zip"))(s.T))
		if strings.Contains(told, "full core") != (len(s.full) > 0) {
			s.Errorf("fetch %s wrote %d full cores, and said: %s", option, len(s.full), told)
		}
		maps.Copy(s.full, before)
	}
	s.jobcrash(l, dir, "extract", job, "x")
	s.folder(dir + "/x")
}

func (s *search) want(what, text string, wanted ...string) {
	s.Helper()
	for _, w := range wanted {
		if !strings.Contains(text, w) {
			s.Errorf("%s lacks %q:\n%.3000s", what, w, text)
		}
	}
}
