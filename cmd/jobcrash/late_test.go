package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/storage/gateway"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// arrive JOB part|core NODE puts an item into the store of jobcrash.toml. Each job was
// cancelled after its rank 3, on the second node, had died of SIGSEGV and left a core.
func arrive(ts *testscript.TestScript, _ bool, args []string) {
	id, idErr := strconv.Atoi(args[0])
	node, nodeErr := strconv.Atoi(args[2])
	ts.Check(errors.Join(idErr, nodeErr, os.MkdirAll(ts.MkAbs("store"), 0o700),
		os.WriteFile(ts.MkAbs("jobcrash.toml"), []byte("store = 'file://"+ts.MkAbs("store")+"'\n"), 0o600)))
	cfg, err := config.Load(ts.MkAbs("jobcrash.toml"))
	ts.Check(err)
	s, err := gateway.OpenStore(cfg)
	ts.Check(err)
	j := madeup.Job{
		ID: uint32(id), Nodes: 2, PerNode: 2,
		Rank:   madeup.Except(map[int]madeup.Rank{3: {Stack: "pack:118 main:9", Status: 11, After: time.Second}}),
		Output: "slurmstepd: error: *** JOB " + args[0] + " ON n0000 CANCELLED AT 2026-01-02T03:05:05 ***\n",
	}
	p := j.Part(node)
	core := archive.CoreItem(p.ID, 0)
	if node == 1 {
		p.Processes[1].Snapshots[0].Core = core
	}
	if args[1] == "part" {
		_, err = j.PutPart(context.Background(), s, p)
	} else {
		_, err = j.Put(context.Background(), s, core, func(w *archive.Writer) error { return w.WriteCore(core, bytes.NewReader([]byte("core"))) })
	}
	ts.Check(err)
}
