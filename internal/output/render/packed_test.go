package render_test

import (
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

// showBothWays fails unless packing changes nothing. It returns what is said of the job, and how many parts show unpacked.
func showBothWays(t *testing.T, parts []*archive.Part) (said string, unpacked int) {
	t.Helper()
	defer func() { jobdata.LeavePacked = false }()
	file := madeup.File(t, parts...)
	say := func(packed bool) string {
		jobdata.LeavePacked = packed
		job, err := jobdata.OpenFile(file)
		if err != nil {
			t.Fatal(err)
		}
		defer job.Close()
		return text(func(w io.Writer) {
			r := analysis.Analyze(job)
			render.Show(w, r, true)
			unpacked = len(lists.Where(job.Parts, func(p *archive.Part) bool { return p.Packed == nil }))
			render.Report(w, r)
			_ = render.JSON(w, r)
			for _, p := range job.Parts {
				record, _ := archive.EncodePart(p)
				_, _ = w.Write(record)
			}
		})
	}
	said = say(false)
	if diff := cmp.Diff(said, say(true)); diff != "" {
		t.Errorf("packing changes what is said:\n%s", diff)
	}
	return said, unpacked
}

func TestReplayPacked(t *testing.T) {
	for _, c := range replay.Cases() {
		t.Run(c.String(), func(t *testing.T) { showBothWays(t, c.Parts(t)) })
	}
}

func TestShowUnpacksFewParts(t *testing.T) {
	const token = "Zq81LmXv04TtRb7Kc2Wd"
	crash, withEnv := madeup.Rank{Stack: "pack:118 main:9", Status: 11}, func(variable string) madeup.Rank {
		r := madeup.Victim
		r.Env = []string{variable}
		return r
	}
	for want, job := range map[string]madeup.Job{
		"ranks 7,93,150 on":                  {Rank: madeup.Except(map[int]madeup.Rank{7: crash, 93: crash, 150: crash})},
		`OMP_NUM_THREADS is "3" for rank 42`: {Rank: madeup.Except(map[int]madeup.Rank{7: crash, 42: withEnv("OMP_NUM_THREADS=3")})},
		"OTHER=" + archive.Redacted:          {Rank: madeup.Except(map[int]madeup.Rank{7: crash, 42: withEnv("OTHER=" + token), 83: withEnv("API_TOKEN=" + token)})},
		"ranks 5 and 77 waited for each other": {Output: madeup.TimeLimit, Rank: func(n int) madeup.Rank {
			if call, odd := map[int]string{5: "Recv <77", 77: "Recv <5"}[n]; odd {
				return madeup.In(call)
			}
			return madeup.In("Allreduce =")
		}},
	} {
		job.ID, job.Nodes, job.PerNode = 7, 20, 10
		var parts []*archive.Part
		for node := range job.Nodes {
			parts = append(parts, job.Part(node))
		}
		if said, unpacked := showBothWays(t, parts); !strings.Contains(said, want) || strings.Contains(said, token) || unpacked > 4 {
			t.Errorf("want %q, no secret and few parts unpacked; %d were, for:\n%.1500s", want, unpacked, said)
		}
	}
}
