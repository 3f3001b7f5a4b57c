//go:build linux

package corepipe

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/mpicall"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
	"github.com/jobcrash/jobcrash/test/coretest"
)

func TestSlimCoreKeepsRequests(t *testing.T) {
	core := coretest.Open(t, coretest.Crash(t, coretest.Compile(t, "mpicc.openmpi", "../../stack/mpiobject/testdata/wait.c")))
	cache := symbols.NewCache(symbols.Options{})
	defer cache.Close()
	for enough, pages := range map[bool][]uint64{false: nil, true: mpiPages(core.Snapshot, time.Hour)} {
		data, _ := io.ReadAll(core.Slim(1<<30, pages...)) // it never fails
		slim, err := corefile.Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		s := slim.Snapshot
		space := cache.Space(s)
		call, err := new(mpicall.Reader).Read(space, s, s.Threads[0], unwind.Thread(space, s, s.Threads[0]))
		if call == nil {
			t.Fatalf("found no call: %v", err)
		}
		if ops := call.Operations; (len(ops) == 1 && ops[0].Tag != nil && *ops[0].Tag == 17 && ops[0].Communicator.Members != nil) != enough {
			t.Errorf("with %d pages more: %+v, %v", len(pages), call, err)
		}
	}
}
