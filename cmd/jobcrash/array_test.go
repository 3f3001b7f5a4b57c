package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/store"
	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/madeup"
)

// fail NAME ID FUNCTION [OPTION...] puts into the store of jobcrash.toml a job that crashed in that
// function. Each option is one of these:
//
//	day=N     it ran so many days later
//	uid=N     it is that user's
//	times=N   it stands for so many elements, with every second index and with the next ids
//	late      the node of its batch step has not reported
//	half      its other node has not reported
//	requeued  Slurm requeued it
//	damaged   its part is no archive
func fail(ts *testscript.TestScript, _ bool, args []string) {
	options := map[string]int{"uid": 1000, "times": 1}
	for _, option := range append(args[3:], "id="+args[1]) {
		key, value, _ := strings.Cut(option+"=1", "=")
		var n int
		_, err := fmt.Sscanf(value, "%d", &n)
		ts.Check(err)
		options[key] = n
	}
	url := "file://" + ts.MkAbs("store")
	ts.Check(errors.Join(os.MkdirAll(ts.MkAbs("store"), 0o700), os.WriteFile(ts.MkAbs("jobcrash.toml"), []byte("store = '"+url+"'\n"), 0o600)))
	s, err := store.Open(&config.Config{Store: url})
	ts.Check(err)
	start := madeup.Start.AddDate(0, 0, options["day"])
	put := func(key string, data []byte) {
		ts.Check(s.Put(context.Background(), key, bytes.NewReader(data), int64(len(data)), sha256.Sum256(data)))
		ts.Check(os.Chtimes(ts.MkAbs("store/"+key), start, start))
	}
	name, _ := slurm.ParseJobName(args[0])
	for i := range options["times"] {
		j := madeup.Job{ID: uint32(options["id"] + i), Nodes: 1 + options["late"] + options["half"], PerNode: 1, Rank: func(int) madeup.Rank {
			return madeup.Rank{Stack: args[2] + ":7 main:9", Status: 11}
		}}
		if options["requeued"] > 0 {
			j.Output = fmt.Sprintf("slurmstepd: error: *** JOB %d ON n0000 CANCELLED AT 2026-01-02T03:05:05 DUE TO JOB REQUEUE ***\n", j.ID)
		}
		p, folder := j.Part(options["late"]), storekey.Job{Cluster: "lab", UID: uint32(options["uid"]), ID: j.ID}
		p.ID, p.Job.UID = storekey.Span{Node: p.Node.Name, Start: start, End: start.Add(time.Hour)}.NewPartID(), folder.UID
		if options["late"] > 0 {
			p.Steps[0].Env = &archive.Env{Set: []string{fmt.Sprint("SLURM_ARRAY_JOB_ID=", name.Base), fmt.Sprint("SLURM_ARRAY_TASK_ID=", name.Index)}}
		} else if name.Separator != "" {
			p.Job.Alias = name.String()
			put(storekey.Marker{Name: name, Job: folder}.Key(), nil)
		}
		var data bytes.Buffer
		if w := archive.NewWriter(&data); options["damaged"] == 0 {
			ts.Check(errors.Join(w.WritePart(p), w.Close()))
		}
		put(folder.Key(archive.PartItem(p.ID)), data.Bytes())
		put(storekey.Marker{Name: slurm.JobName{Base: j.ID}, Job: folder}.Key(), nil)
		name.Index += 2
	}
}
