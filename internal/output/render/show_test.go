package render_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
)

func show(t *testing.T, j madeup.Job) string {
	t.Helper()
	job, err := jobdata.OpenFile(j.File(t))
	if err != nil {
		t.Fatal(err)
	}
	defer job.Close()
	job.Name = "4711"
	var out strings.Builder
	render.Show(&out, analysis.Judge(job), false)
	return out.String()
}

func TestShowMergesAndFolds(t *testing.T) {
	got := show(t, madeup.Job{ID: 4711, Nodes: 4, PerNode: 32, Rank: madeup.Except(map[int]madeup.Rank{
		37: {Stack: "pack:118 main:9 __libc_start_main", Status: 11},
		99: {Stack: "ucp_poll MPI_Waitall exchange:141 ...", Status: 9},
	})})
	const want = `Job 4711 (tide) failed: rank 37 on n0001 died of SIGSEGV, in pack (tide.c:118).
The other 127 ranks were ended afterwards.

  128 [0-127]        main            tide.c:9
    1 [37]           ├─ pack         tide.c:118  ← SIGSEGV
  127 [0-36,38-127]  └─ exchange     tide.c:141
                        MPI_Waitall  MPICH 4.0.2
`
	if tree, _, _ := strings.Cut(got, "\nNext: "); tree != want {
		t.Error(cmp.Diff(want, tree))
	}
}

func TestShowFitsAScreenWhenRanksAreEverywhere(t *testing.T) {
	got := show(t, madeup.Job{ID: 4711, Nodes: 100, PerNode: 100, Rank: func(n int) madeup.Rank {
		r := madeup.Victim
		r.Stack = fmt.Sprintf("leaf:%d solve:%d step:%d %s main:9", 1+n%97, 1+n%13, 1+n%7, strings.Repeat("up:1 down:2 ", 20))
		if n == 7777 {
			r.Stack, r.Status = "pack:118 "+r.Stack, 11
		}
		return r
	}})
	lines := strings.Split(got, "\n")
	if len(lines) > 30 || !strings.Contains(got, "tide.c:118  ← SIGSEGV") {
		t.Errorf("too long, or without the origin:\n%s", got)
	}
	for _, line := range lines {
		if len([]rune(line)) > 120 {
			t.Errorf("too wide: %s", line)
		}
	}
}
