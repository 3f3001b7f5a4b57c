// Package overhead_test measures what jobcrash costs a job that succeeds. Each
// figure compares short rounds with and without it, run in turn, because the
// speed of a shared machine drifts by more than the effects looked for.
package overhead_test

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// OVERHEAD_VM=1 measures on a stock kernel, which has kprobes, with Slurm's cgroup v2 plugin.
func TestMain(m *testing.M) {
	if os.Getenv("OVERHEAD_VM") != "" {
		lab.Main(m, lab.Options{Cgroups: lab.CgroupsV2})
	}
	lab.Main(m, lab.Options{})
}

// pairs holds measurements made one after the other.
type pairs struct{ with, without []float64 }

// add measures both ways, in an order that alternates.
func (p *pairs) add(measure func(on bool) float64) {
	onFirst := len(p.with)%2 == 0
	first, second := measure(onFirst), measure(!onFirst)
	if !onFirst {
		first, second = second, first
	}
	p.with, p.without = append(p.with, first), append(p.without, second)
}

// median also returns half the width of its 95% confidence interval, which
// assumes nothing of the distribution.
func median(values []float64) (middle, noise float64) {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	low := max(0, n/2-int(math.Ceil(0.98*math.Sqrt(float64(n)))))
	return sorted[n/2], (sorted[n-1-low] - sorted[low]) / 2
}

func (p *pairs) report(b *testing.B, unit, comparison string, compare func(with, without float64) float64) {
	compared := make([]float64, len(p.with))
	for i := range compared {
		compared[i] = compare(p.with[i], p.without[i])
	}
	base, _ := median(p.without)
	middle, noise := median(compared)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(base, unit+"-without")
	b.ReportMetric(middle, comparison)
	b.ReportMetric(noise, "noise")
}

func (p *pairs) reportRatio(b *testing.B) {
	p.report(b, "ns", "ratio", func(with, without float64) float64 { return with / without })
}

func (p *pairs) reportAdded(b *testing.B) {
	p.report(b, "ms", "ms-added", func(with, without float64) float64 { return with - without })
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
