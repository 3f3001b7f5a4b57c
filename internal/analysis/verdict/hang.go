package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// addWaits completes the verdict on a launch that was ended from outside, or only looked at.
func (v Verdict) addWaits(f *witness.Fact) Verdict {
	l := f.Launch
	progress, isHang := "", f.Type != witness.NodeFailure
	switch f.Type {
	case witness.Running:
		v.Summary, progress, isHang = describeProgress(l, v.Summary)
	case witness.Unexplained:
		v.Summary += ","
	}
	if !isHang {
		return v.complete(l, nil, backtrace.None)
	}
	waits, place := l.Waits(), backtrace.None
	// The phase of a hang is that of those who wait.
	if len(waits) > 0 && waits[0].Call != "" {
		v.Phase, place = phaseOf(waits[0].Ranks[0]), waits[0].Ranks[0].Stack
	}
	// Where nobody is known to have ended the launch, a rank that is elsewhere may be the one that did.
	var odd []*launch.Rank
	if f.Type != witness.Unfinished {
		odd = oddRanks(waits)
	}
	if odd != nil {
		v.Ranks, v.Hosts, place = launch.Numbers(odd), launch.Hosts(odd), odd[0].Stack
	}
	// A script's command whose stack names no line is best known by the script's own.
	if r := l.Ranks[0]; l.Direct && !l.MPI && !r.Stack.HasSource() && !r.Stack.RunsPython() && len(r.Process.Args) > 0 {
		f.Command, waits = r.Node.CommandOf(r.Process), nil
		v.Summary += " with " + commandLine(f.Command) + " running on " + r.Host + atLine(f.Command, " of "+cmp.Or(f.Command.Script, "the script"))
	}
	v.Hang, v.Summary = true, strings.TrimSuffix(v.Summary+describeWaits(waits, odd), ",")+progress
	return v.complete(l, odd, place)
}

// describeProgress says what several looks at a launch showed, before and after where its
// ranks wait. Ranks that pass each other are no hang, wherever they happen to be.
func describeProgress(l *launch.Launch, oneLook string) (before, after string, isHang bool) {
	is := func(progress string) func(*launch.Rank) bool {
		return func(r *launch.Rank) bool { return r.Progress == progress }
	}
	stuck, moving := lists.Where(l.Ranks, is(launch.ProgressStuck)), lists.Where(l.Ranks, is(launch.ProgressMoving))
	if stuck == nil && moving == nil {
		return oneLook, "", true
	} else if stuck == nil {
		return "it is making progress", "", false
	}
	span := stuck[0].Watched().Round(100 * time.Millisecond)
	if moving == nil {
		return fmt.Sprintf("it did not move in %s,", span), "", true
	}
	progress := fmt.Sprintf("%s made progress in %s, and %s did not", launch.Subject(moving), span, launch.Subject(stuck))
	if waits := l.Waits(); len(waits) > 0 && waits[0].Call != "" && lists.Where(waits[0].Ranks, is(launch.ProgressMoving)) == nil {
		return oneLook, "; " + progress, true
	}
	return progress, "", false
}

// oddRanks returns the few that were elsewhere while most waited in one MPI call.
func oddRanks(waits []launch.Wait) (odd []*launch.Rank) {
	if len(waits) < 2 || waits[0].Call == "" {
		return nil
	}
	for _, w := range waits[1:] {
		odd = append(odd, w.Ranks...)
	}
	// With half waiting and half not, it is those who compute that are waited for.
	if most := len(waits[0].Ranks); len(odd) > most || len(odd) == most && (len(waits) > 2 || waits[1].Call != "") {
		return nil
	}
	slices.SortFunc(odd, func(a, b *launch.Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	return odd
}

// describeWaits continues a sentence that says why Slurm ended the job.
func describeWaits(waits []launch.Wait, odd []*launch.Rank) string {
	if len(waits) == 0 {
		return ""
	}
	most := waits[0]
	count := fmt.Sprintf("%d %ss", len(most.Ranks), most.Ranks[0].Launch.Noun)
	if len(most.Ranks) == 1 {
		count = launch.Subject(most.Ranks)
	} else if len(waits) == 1 {
		count = "all " + count
	}
	text := fmt.Sprintf(" with %s waiting%s", count, most.Ranks[0].Stack.Location(" "))
	switch {
	case most.Call == "" && len(most.Ranks) == 1:
		return fmt.Sprintf(" with %s%s", count, most.Ranks[0].Stack.Location(" "))
	case most.Call == "" && !most.Ranks[0].Launch.MPI:
		return fmt.Sprintf(" with %s running%s", count, commonPlace(most.Ranks))
	case most.Call == "":
		return fmt.Sprintf(" with %s outside MPI", count)
	case odd == nil && len(waits) > 1:
		return text + ", and the others elsewhere"
	case odd == nil:
		return text
	case len(waits) == 2 && (len(odd) == 1 || waits[1].Call != ""):
		return fmt.Sprintf("%s, and %s%s", text, launch.Subject(odd), odd[0].Stack.Location(" "))
	}
	return fmt.Sprintf("%s, and %s elsewhere", text, launch.Subject(odd))
}

// commonPlace says where ranks were, if all were at one line of their own code.
func commonPlace(ranks []*launch.Rank) string {
	if !ranks[0].Stack.HasSource() || slices.ContainsFunc(ranks, func(r *launch.Rank) bool { return !launch.Alike(r, ranks[0]) }) {
		return ""
	}
	return ranks[0].Stack.Location(" ")
}
