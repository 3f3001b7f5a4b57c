package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// addWaits completes the verdict on a launch that was ended from outside, or only looked at.
func (v Verdict) addWaits(f *witness.Fact) Verdict {
	l, g := f.Launch, f.Waits
	if f.Type == witness.NodeFailure {
		return v.complete(l, nil, backtrace.None)
	}
	living := lists.Where(l.Ranks, func(r *launch.Rank) bool { return r.How != launch.Exited && len(r.Stack.Frames) > 0 })
	moving := lists.Where(living, func(r *launch.Rank) bool { return r.Moving })
	v.setStill(waitgraph.Still(living))
	// Where nobody is known to have ended the launch, a rank that is elsewhere may be the one that did.
	explained := g != nil && g.Shape != waitgraph.None && (f.Type != witness.Unfinished || g.Deadlock || g.Shape == waitgraph.Absent)
	v.Moving = moving != nil && (!explained || g.Shape == waitgraph.Chain && slices.ContainsFunc(g.Cause, func(r *launch.Rank) bool { return r.Moving }))
	if v.Moving && v.Running && !explained {
		v.Summary = describeProgress(living, moving)
		return v.complete(l, nil, backtrace.None)
	}
	v.Hang = true
	waits, place := l.Waits(), backtrace.None
	// The phase of a hang is that of those who wait.
	if len(waits) > 0 && waits[0].Call != "" {
		v.Phase, place = phaseOf(waits[0].Ranks[0]), waits[0].Ranks[0].Stack
	}
	if explained {
		return v.addGraph(f, place)
	}
	if with := v.withMotion(f); with != v.Summary || f.Type == witness.Unexplained {
		v.Summary = with + ","
	}
	// A script's command whose stack names no line is best known by the script's own.
	if r := l.Ranks[0]; l.Direct && !l.MPI && !r.Stack.HasSource() && !r.Stack.RunsPython() && len(r.Process().Args) > 0 {
		f.Command, waits = r.Node.CommandOf(r.Process()), nil
		v.Summary += " with " + commandLine(f.Command) + " running on " + r.Host + atLine(f.Command, " of "+cmp.Or(f.Command.Script, "the script"))
	}
	v.Summary = strings.TrimSuffix(v.Summary+describeWaits(waits), ",")
	return v.complete(l, nil, place)
}

// addGraph lets the wait graph name the ranks.
func (v Verdict) addGraph(f *witness.Fact, place *backtrace.Stack) Verdict {
	g := f.Waits
	v.Waits, v.Deadlock = g, g.Deadlock
	switch clause := describeGraph(g, v.tense()); {
	case g.Deadlock && v.Running, g.Stranded:
		v.Summary = clause
	case g.Deadlock && f.Type != witness.Unexplained && f.Type != witness.Unfinished:
		if strings.Contains(clause, ", which") {
			clause += ","
		}
		v.Summary = clause + " until " + strings.Replace(v.Summary, "it ", "the job ", 1)
	case g.Deadlock:
		v.Summary = clause + "; " + v.Summary
	case v.Running && v.Still == 0:
		v.Summary = clause
	default:
		v.Summary = v.withMotion(f) + "; " + clause
	}
	if g.Shape == waitgraph.Missed {
		v.Summary += " (a mismatch: " + g.Difference + ")"
	} else if g.Difference != "" {
		v.Summary += " (" + g.Difference + ")"
	}
	if v.Moving {
		v.Summary += ", and " + v.tense().are(len(g.Cause)) + " making progress"
	} else if v.Still == 0 {
		v.setStill(g.Still())
	}
	origins := g.Cause
	// Where most ranks are named on no more than a presumption, they are as likely to be bystanders.
	isGuess := g.Presumed && (g.Shape == waitgraph.Chain || g.Shape == waitgraph.Unread) && !g.Deadlock && !f.Launch.Workers && len(g.Cause) > len(g.Waiting)
	if isGuess {
		return v.complete(f.Launch, nil, place)
	}
	if v.Ranks, v.Hosts = causeOf(g), launch.Hosts(origins); len(origins) > 0 {
		place = origins[0].Stack
	}
	return v.complete(f.Launch, origins, place)
}

// longStill is the least stillness before a job's end that says something of the job.
const longStill = 5 * time.Second

func (v *Verdict) setStill(d time.Duration) {
	if !v.Running && d < longStill {
		d = 0
	}
	v.Still, v.StillSeconds = d, d.Round(time.Millisecond).Seconds()
}

// withMotion returns the summary, which says what ended the job, with what is known of its progress until then.
func (v Verdict) withMotion(f *witness.Fact) string {
	switch {
	case v.Running && v.Still > 0:
		return "it did not move in " + phrase.Duration(v.Still)
	case v.Running || f.Type == witness.Unexplained || f.Type == witness.Unfinished:
	case v.Moving && v.Waits == nil:
		return v.Summary + ", while it was still making progress"
	case v.Still > 0:
		return v.Summary + ", after " + phrase.Duration(v.Still) + " without moving"
	}
	return v.Summary
}

// describeProgress is for ranks of which some move, and none waits for another. That is no hang, wherever they happen to be.
func describeProgress(living, moving []*launch.Rank) string {
	still := lists.Where(living, (*launch.Rank).IsStill)
	if still == nil {
		return "it is making progress"
	}
	return fmt.Sprintf("%s made progress in %s, and %s did not", launch.Subject(moving), phrase.Duration(waitgraph.Still(still)), launch.Subject(still))
}

// describeWaits continues a sentence that says why Slurm ended the job, where no rank is known to wait for another.
func describeWaits(waits []launch.Wait) string {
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
	if most.Ranks[0].Moving {
		text = fmt.Sprintf(" with %s%s", count, most.Ranks[0].Stack.Location(" "))
	}
	switch {
	case most.Call == "" && len(most.Ranks) == 1:
		return fmt.Sprintf(" with %s%s", count, most.Ranks[0].Stack.Location(" "))
	case most.Call == "" && !most.Ranks[0].Launch.MPI:
		return fmt.Sprintf(" with %s running%s", count, commonPlace(most.Ranks))
	case most.Call == "":
		return fmt.Sprintf(" with %s outside MPI", count)
	case len(waits) == 2 && waits[1].Call != "":
		return fmt.Sprintf("%s, and %s%s", text, launch.Subject(waits[1].Ranks), waits[1].Ranks[0].Stack.Location(" "))
	case len(waits) > 1:
		return text + ", and the others elsewhere"
	}
	return text
}

// commonPlace says where ranks were, if all were at one line of their own code.
func commonPlace(ranks []*launch.Rank) string {
	if !ranks[0].Stack.HasSource() || slices.ContainsFunc(ranks, func(r *launch.Rank) bool { return !launch.Alike(r, ranks[0]) }) {
		return ""
	}
	return ranks[0].Stack.Location(" ")
}
