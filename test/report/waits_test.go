package report_test

import (
	"fmt"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

func TestPageDrawsWhoWaitsForWhom(t *testing.T) {
	browser := startBrowser(t)
	t.Run("cycle", func(t *testing.T) {
		inBrowser(t, browser, recorded(t, "hangs/TestVerdict/cycle/running"), func(p *page) {
			p.texts(".kind", "running|deadlock")
			p.texts("#graph b", "rank 1|rank 3|ranks 0,2")
			p.shows("#graph", "MPI_Recv from rank 3, tag 17", "receive (verdicts.c:", "MPI_Allreduce")
			p.is(`document.querySelectorAll("#graph .head").length`, "4")
			p.click("#graph .group:nth-child(2)")
			p.shows("#who", "Rank 3 on n2")
		})
	})
	t.Run("alike", func(t *testing.T) {
		job := madeup.Job{ID: 7, Nodes: 1, PerNode: 200, Output: madeup.TimeLimit, Rank: func(n int) madeup.Rank {
			switch {
			case n < 100:
				return madeup.In(fmt.Sprintf("Recv <%d#1", (n+1)%100))
			case n < 103:
				return madeup.In(fmt.Sprintf("Ssend >0#%d", n))
			}
			return madeup.In("Barrier =")
		}}
		inBrowser(t, browser, save(t, analysis.Analyze(replay.Open(t, job.Part(0)))), func(p *page) {
			p.texts("#graph b", "ranks 0-99|ranks 103-199|rank 100|rank 101|rank 102")
			p.shows("#graph", "MPI_Recv from ranks 0-99, tag 1")
			p.is(`document.querySelectorAll("#graph .head").length`, "8")
		})
	})
}
