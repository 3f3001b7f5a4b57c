package analysis

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
)

// ExplainDumps is the judge with the dumps of PyTorch's flight recorder as its only
// witness. It reports false if they show no collective that was held up.
func ExplainDumps(dumps []archive.FlightDump) (verdict.Verdict, bool) {
	facts := witness.AskDumps(dumps)
	return verdict.Judge(facts), facts != nil
}
