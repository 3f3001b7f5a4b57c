package measure

import (
	"fmt"
	"strconv"
	"testing"
)

// A Row names a figure. One that has a target goes into the table of make bench.
type Row struct {
	Work     string  // what jobcrash did
	Baseline string  // what it is compared with
	Unit     string  // of the measurements
	Target   float64 // the most that the figure should be
}

// Ratio reports how many times the baseline jobcrash took.
func (p *Pairs) Ratio(b *testing.B, row Row) {
	p.report(b, row, "ratio", "× %s", func(with, without float64) float64 { return with / without })
}

// Added reports how much more than the baseline jobcrash took.
func (p *Pairs) Added(b *testing.B, row Row) {
	p.report(b, row, row.Unit+"-added", "+ %s "+row.Unit, func(with, without float64) float64 { return with - without })
}

// Level reports what jobcrash took. The baseline only shows how fast the machine was.
func (p *Pairs) Level(b *testing.B, row Row) {
	p.report(b, row, row.Unit, "%s "+row.Unit, func(with, _ float64) float64 { return with })
}

func (p *Pairs) report(b *testing.B, row Row, metric, form string, compare func(with, without float64) float64) {
	compared := make([]float64, len(p.With))
	for i := range compared {
		compared[i] = compare(p.With[i], p.Without[i])
	}
	base, _ := Median(p.Without)
	figure, noise := Median(compared)
	b.ReportMetric(0, "ns/op")
	if row.Target == 0 {
		b.ReportMetric(base, row.Unit+"-without")
		b.ReportMetric(figure, metric)
		b.ReportMetric(noise, "noise")
		return
	}
	outcome := "met"
	if figure > row.Target {
		outcome = "MISSED"
	}
	// Go may have begun a line of its own. test/bench/run.sh collects these.
	fmt.Printf("\nrow\t%s\t%s: %s %s\t%s\t± %s\t%d\t%s\t%s\n", row.Work, row.Baseline, digits(base, 3), row.Unit,
		fmt.Sprintf(form, digits(figure, 4)), digits(noise, 2), len(compared), fmt.Sprintf(form, digits(row.Target, 4)), outcome)
}

// digits rounds to n significant digits, and uses no exponent.
func digits(value float64, n int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', n-1, 64), 64) // it was just formatted
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
