package joblog

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// dropEarlierJobs keeps only the last job's messages of a file that several jobs appended to.
// A job prints little after Slurm's notice, so where its opening comes again, another job
// has begun. If that one shows no failure, the notice is still the only one to explain.
func (l *Log) dropEarlierJobs() {
	for _, lines := range lists.GroupBy(l.lines, func(n line) int { return n.input }) {
		first := lines[0]
		notice := lists.Find(l.reports, func(r report) bool { return r.Input == first.input && r.EndsJob() })
		start := restart(lines, notice.Line)
		if notice.Kind == "" || start == 0 {
			continue
		}
		earlier := func(r report) bool { return r.Input == first.input && r.Line < start }
		if slices.ContainsFunc(l.reports, func(r report) bool {
			return r.Input == first.input && !earlier(r) && (r.EndsJob() || isCause(&r) && !r.is(survivable))
		}) {
			l.reports = slices.DeleteFunc(l.reports, earlier)
		}
	}
}

// restart returns the last line at which one of an input's opening lines comes again, if all those are after the notice, or 0.
func restart(lines []line, notice int) int {
	const opening = 4
	lines = lists.Where(lines, func(n line) bool { return n.text != "" }) // the later pieces of a long line have none
	for i, first := range lines[:min(len(lines), opening)] {
		again := lists.Where(lines[i+1:], func(n line) bool { return n.text == first.text })
		if first.number <= 2*opening && first.number < notice && again != nil && again[0].number > notice {
			return again[len(again)-1].number
		}
	}
	return 0
}

// ErrorAfter returns a program's own error that follows Slurm's notice, or "". It may be a
// consequence, or belong to another job that wrote to the same file.
func (l *Log) ErrorAfter(notice *Event) string {
	for i := range slices.Backward(l.reports) {
		if r := &l.reports[i]; r.Input == notice.Input && r.Line > notice.Line && r.is(uncaught) && r.isOwnWords() && !contains(r.Message, "signal", "SIGTERM") {
			return r.Message
		}
	}
	return ""
}
