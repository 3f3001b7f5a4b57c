// Package measure compares jobcrash with a baseline in the same run, and prints the
// rows of the table with which make bench ends. Rounds with and without jobcrash
// alternate, because a shared machine drifts by more than the effects looked for.
package measure

import (
	"math"
	"slices"
)

// Pairs holds measurements made one after the other.
type Pairs struct{ With, Without []float64 }

// Add measures both ways, in an order that alternates.
func (p *Pairs) Add(measure func(on bool) float64) {
	onFirst := len(p.With)%2 == 0
	first, second := measure(onFirst), measure(!onFirst)
	if !onFirst {
		first, second = second, first
	}
	p.With, p.Without = append(p.With, first), append(p.Without, second)
}

// Median also returns half the width of its 95% confidence interval, which assumes
// nothing of the distribution. Of fewer than eleven values, that is about half their range.
func Median(values []float64) (middle, noise float64) {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	low := max(0, n/2-int(math.Ceil(0.98*math.Sqrt(float64(n)))))
	return sorted[n/2], (sorted[n-1-low] - sorted[low]) / 2
}
