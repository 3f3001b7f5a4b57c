package main

import (
	"bytes"
	"errors"
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// crashed FILE [PATH...] writes the archive of a crash in the script's own tide.c. It carries a source
// file for each path, and FILE.bad is a copy in which those are damaged.
func crashed(ts *testscript.TestScript, _ bool, args []string) {
	p := madeup.Job{ID: 7, Nodes: 1, PerNode: 1, Rank: func(int) madeup.Rank { return madeup.Rank{Stack: "main:1", Status: 11, OneThread: true} }}.Part(0)
	p.Stacks[p.Processes[0].Snapshots[0].Threads[0].Stack].Frames[0].File = ts.MkAbs("tide.c")
	var files []archive.SourceFile
	for _, path := range args[1:] {
		files = append(files, archive.SourceFile{Path: path, Content: []byte("carried\n")})
	}
	var out bytes.Buffer
	w := archive.NewWriter(&out)
	ts.Check(errors.Join(w.WritePart(p), w.WriteSources(files), w.Close(), os.WriteFile(ts.MkAbs(args[0]), out.Bytes(), 0o600)))
	if _, entry, ok := bytes.Cut(out.Bytes(), []byte("sources.cbor")); ok {
		entry[20] ^= 1
		ts.Check(os.WriteFile(ts.MkAbs(args[0]+".bad"), out.Bytes(), 0o600))
	}
}
