package metrics

import (
	"os"
	"strings"
	"testing"
)

func TestCountersAddUpAcrossProcessesAndGaugesDoNot(t *testing.T) {
	path := t.TempDir() + "/jobcrash.prom"
	for range 2 {
		var counters Counters
		counters.Add(Gaps, 3)
		for range 2 {
			if err := counters.Publish(path, map[Name]int64{BacklogJobs: 7}); err != nil {
				t.Fatal(err)
			}
		}
	}
	text, err := os.ReadFile(path)
	for _, want := range []string{
		"# TYPE jobcrash_gaps_total counter\njobcrash_gaps_total 6\n",
		"# TYPE jobcrash_backlog_jobs gauge\njobcrash_backlog_jobs 7\n",
		"\njobcrash_captures_total 0\n",
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("no %q in (%v)\n%s", want, err, text)
		}
	}
}
