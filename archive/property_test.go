package archive_test

import (
	"bytes"
	"flag"
	"io"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobcrash/jobcrash/archive"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func TestCoreReadsBackAtAnyOffset(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		var want []byte
		for range rapid.IntRange(0, 8).Draw(rt, "runs") {
			n := rapid.SampledFrom([]int{1, 4095, 4096, 12288, 70000, 1<<20 + 1}).Draw(rt, "length")
			kind := rapid.Byte().Draw(rt, "kind")
			want = append(want, [][]byte{make([]byte, n), noise(kind, n), bytes.Repeat([]byte{kind}, n)}[kind%3]...)
		}
		r, err := open(build(t, func(w *archive.Writer) error { return w.WriteCore("cores/c", bytes.NewReader(want)) }))
		if err != nil {
			rt.Fatal(err)
		}
		core, err := archive.OpenCore(r, "cores/c")
		if err != nil {
			rt.Fatal(err)
		}
		for range 8 {
			offset := rapid.IntRange(0, len(want)).Draw(rt, "offset")
			got := bytes.Repeat([]byte{0xff}, rapid.IntRange(1, len(want)+1).Draw(rt, "count"))
			n, err := core.ReadAt(got, int64(offset))
			if !bytes.Equal(got[:n], want[offset:min(offset+len(got), len(want))]) || (err == io.EOF) != (n < len(got)) {
				rt.Fatalf("read %d bytes, %v, and not those written", n, err)
			}
		}
	})
}

func TestEnvironmentsReadBack(t *testing.T) {
	variables := rapid.MapOf(rapid.StringMatching(`[A-C][A-C0_]?`), rapid.SampledFrom([]string{"", "1", "a=b"}))
	rapid.Check(t, func(t *rapid.T) {
		b := archive.NewBuilder(&archive.Part{})
		for _, want := range rapid.SliceOf(variables).Draw(t, "environments") {
			var environ []string
			for _, name := range slices.Sorted(maps.Keys(want)) {
				environ = append(environ, name+"="+want[name])
			}
			env := b.AddEnv(environ)
			if slices.Sort(environ); !slices.Equal(b.Environ(env), environ) {
				t.Fatalf("got %q, want %q", b.Environ(env), environ)
			}
			for _, name := range []string{"A", "A0", "B_", "C"} {
				if got := b.Getenv(env, name); got != want[name] {
					t.Fatalf("%s is %q, want %q", name, got, want[name])
				}
			}
		}
	})
}
