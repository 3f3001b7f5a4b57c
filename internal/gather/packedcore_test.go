//go:build linux

package gather

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/jobcrash/jobcrash/test/coretest"
)

func TestCompressedCoresReadAsThePlainOne(t *testing.T) {
	plain := coretest.Crash(t, "sh", "-c", "kill -SEGV $$")
	slim, err := io.ReadAll(coretest.Open(t, plain).Slim(1 << 30))
	if err != nil {
		t.Fatal(err)
	}
	// systemd links its LZ4 blocks.
	for suffix, tool := range map[string][]string{".raw": {"cat"}, ".zst": {"zstd", "-c"}, ".xz": {"xz", "-c"}, ".lz4": {"lz4", "-c", "-BD", "-B4"}} {
		s := &source{path: plain + suffix, systemd: true}
		coretest.Write(t, s.path, []byte(coretest.Run(t, tool[0], append(tool[1:], plain)...)))
		if s.info, err = os.Stat(s.path); err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if err := s.copyWhole(&got); err != nil || !bytes.Equal(got.Bytes(), coretest.Read(t, plain)) {
			t.Errorf("%s: the whole core differs (%v)", suffix, err)
		}
		got.Reset()
		if err := s.copySlim(&got, 1<<30); err != nil || !bytes.Equal(got.Bytes(), slim) {
			t.Errorf("%s: the slim core differs (%v)", suffix, err)
		}
	}
}
