//go:build conda

package hangs_test

import (
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// Each library runs threads of its own, none of which may pass for one that could end the deadlock.
func TestVerdictOnEveryBuild(t *testing.T) {
	for _, m := range slices.Concat(lab.MPIs, lab.CondaMPIs) {
		t.Run(m.Name, func(t *testing.T) {
			l, c := lab.Use(t), verdictCases[0]
			if err := l.Provide(m); err != nil {
				t.Fatal(err)
			}
			job := c.start(l, m.UnderMpiexec())
			defer job.Cancel()
			c.checkRunning(t, l, job)
			c.checkCancelled(t, l, job)
		})
	}
}
