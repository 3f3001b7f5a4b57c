//go:build linux

package gather

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

func TestOnlyAWorkersOwnDumpIsRead(t *testing.T) {
	dump, err := os.ReadFile("../../hpc/torch/testdata/gloo_0")
	if err != nil {
		t.Fatal(err)
	}
	dir, now := t.TempDir(), time.Now()
	file := func(name string) string { return filepath.Join(dir, name) }
	harmful := "\x80\x02cos\nmkdir\n(V" + file("ran") + "\ntR."
	err = errors.Join(
		os.WriteFile(file("dump_0"), dump, 0o600),
		os.MkdirAll(file(".cache/torch"), 0o700), os.WriteFile(file(".cache/torch/comm_lib_trace_rank_1"), dump, 0o600),
		os.WriteFile(file("dump_2"), []byte(harmful), 0o600),
		os.WriteFile(file("dump_3"), dump, 0o600), os.Chtimes(file("dump_3"), now, now.Add(-time.Hour)),
		os.Symlink(file("dump_0"), file("dump_4")),
		os.WriteFile(file("dump_9"), dump, 0o600)) // of another node's worker
	if err != nil {
		t.Fatal(err)
	}
	request := &Request{Part: archive.Part{Start: now, End: now, Job: archive.Job{UID: uint32(os.Getuid())}}}
	d := draft{archive.NewBuilder(&request.Part), request}
	d.Environments = [][]string{{"HOME=" + dir, "TORCH_FR_DUMP_TEMP_FILE=dump_", "WORLD_SIZE=10"}}
	for rank := range 5 {
		env := &archive.Env{Set: []string{fmt.Sprint("RANK=", rank)}}
		d.Processes = append(d.Processes, archive.Process{PID: 10 + rank, Parent: 9, Start: now, Dir: dir, Env: env, Modules: archive.None})
	}
	d.addFlightDumps()
	if got := d.FlightDumps; len(got) != 2 || got[0].Rank != 0 || got[1].Rank != 1 || got[1].Groups[0].Enqueued != 2 {
		t.Errorf("the dumps are %+v", got)
	}
	if len(d.Gaps) != 1 || !strings.Contains(d.Gaps[0].Message, "dump_2") || !strings.Contains(d.Gaps[0].Message, "not plain data") {
		t.Errorf("the gaps are %q", d.Gaps)
	}
	if _, err := os.Stat(file("ran")); err == nil {
		t.Error("the pickle was run")
	}
}
