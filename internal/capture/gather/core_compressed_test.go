//go:build linux

package gather

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/internal/secret"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
	"github.com/jobcrash/jobcrash/test/coretest"
)

func TestCompressedCoresReadAsThePlainOne(t *testing.T) {
	plain := coretest.Crash(t, "sh", "-c", "kill -SEGV $$")
	planned := coretest.Open(t, plain).Slim(1 << 30)
	slim, err := secret.NewSet(nil).ScrubSlimCore(planned, planned.Size)
	if err != nil {
		t.Fatal(err)
	}
	// systemd links its LZ4 blocks.
	for suffix, tool := range map[string][]string{".raw": {"cat"}, ".zst": {"zstd", "-c"}, ".xz": {"xz", "-c"}, ".lz4": {"lz4", "-c", "-BD", "-B4"}} {
		s := &coreFile{path: plain + suffix, decompress: decompressors[suffix]}
		coretest.Write(t, s.path, []byte(coretest.Run(t, tool[0], append(tool[1:], plain)...)))
		if s.info, err = os.Stat(s.path); err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if err := s.copyWhole(&got); err != nil || !bytes.Equal(got.Bytes(), coretest.Read(t, plain)) {
			t.Errorf("%s: the whole core differs (%v)", suffix, err)
		}
		if got, err := s.readSlim(1<<30, secret.NewSet(nil)); err != nil || !bytes.Equal(got, slim) {
			t.Errorf("%s: the slim core differs (%v)", suffix, err)
		}
	}
}

func TestPythonFramesOfACompressedCore(t *testing.T) {
	plain := coretest.Crash(t, "/usr/bin/python3", "-I", "-c", `import json, os, unittest
class T(unittest.TestCase):
    def test(self): json.loads("{}", object_hook=lambda _: os.abort())
unittest.main()`)
	coretest.Run(t, "zstd", "-1", plain)
	f, err := os.Open(plain + ".zst")
	if err != nil {
		t.Fatal(err)
	}
	c, err := openCompressed(f, decompressZstd)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	core, err := corefile.Open(c, c.size)
	if err != nil {
		t.Fatal(err)
	}
	cache := symbols.NewCache(symbols.Options{})
	defer cache.Close()
	stacks, _ := (&builder{missingPython: map[int]error{}}).unwindThreads(core.PID, cache.Space(core.Snapshot), core.Snapshot)
	stack := stacks[0]
	whole := slices.ContainsFunc(stack.Frames, func(f unwind.Frame) bool { return f.Function == "<module>" && f.Line == 4 })
	if passes := c.ReaderAt.(*compressedCore).passes; !whole || passes > 6 {
		t.Errorf("%d passes gave %v", passes, stack.Frames)
	}
}
