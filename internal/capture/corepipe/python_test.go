//go:build linux

package corepipe

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/python"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/test/coretest"
)

func TestSlimCoreKeepsPythonFrames(t *testing.T) {
	core := coretest.Open(t, coretest.Crash(t, "/usr/bin/python3", "-I", "-c", "import json, os; json.loads('{}', object_hook=lambda _: os.abort())"))
	cache := symbols.NewCache(symbols.Options{})
	defer cache.Close()
	for enough, pages := range map[bool][]uint64{false: nil, true: pythonPages(core.Snapshot, time.Hour)} {
		data, _ := io.ReadAll(core.Slim(1<<30, pages...)) // it never fails
		slim, err := corefile.Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		if missing := python.Read(cache.Space(slim.Snapshot), slim.Snapshot).Missing; (missing == nil) != enough {
			t.Errorf("with %d pages more: %v", len(pages), missing)
		}
	}
}
