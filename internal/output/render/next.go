package render

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// Suggestion is a command for a shell, and what it does.
type Suggestion struct{ Command, Purpose string }

// Next returns what to run after reading the verdict. It names the job as the reader
// did, and needs nothing that the archive lacks. It is empty if nothing would help.
func Next(r *analysis.Report) Suggestion {
	name := r.Evidence.Name
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	suggest := func(verb, purpose string, flags ...string) Suggestion {
		return Suggestion{shell.Quote(slices.Concat([]string{"jobcrash", verb, name}, r.Evidence.Flags, flags)...), purpose}
	}
	switch _, inStore := slurm.ParseJobName(name); {
	case name == "": // nothing was saved
		return Suggestion{}
	case r.Verdict.Undecided() && inStore:
		return suggest("show", "judges again, once the late nodes have reported")
	case r.Verdict.Undecided():
		return Suggestion{}
	}
	k, err := r.ChooseOne(analysis.Choice{})
	if err != nil || !stackMatters(r, k) {
		return suggest("report", "writes a bug report, with the end of the output")
	}
	var flags []string
	if k.Rank >= 0 && k.Launch.Noun == launch.NounRank && len(k.Launch.Ranks)+len(r.Verdict.Absent) > 1 {
		flags = []string{"--rank", strconv.Itoa(k.Rank)}
	}
	// gdb shows an interpreter's own frames, which say nothing of where a script waits.
	if hasMemory(r, k) && (!r.Verdict.Hang || !k.Stack.HasPython()) {
		return suggest("debug", "opens it in gdb", flags...)
	} else if r.Verdict.Hang {
		flags = nil
	}
	return suggest("stacks", "prints the stack of every thread", flags...)
}

// stackMatters reports whether k's stack can tell more than the verdict does. That of a
// bystander cannot, nor that of an interpreter or a system's command that chose to exit.
func stackMatters(r *analysis.Report, k *launch.Rank) bool {
	switch {
	case len(k.Stack.Frames) == 0 || r.Verdict.IsNodeFault() || k.Role != launch.RoleOrigin && !r.Verdict.Hang:
		return false
	case k.How != launch.Exited:
		return true
	}
	return !k.Stack.HasPython() && !k.Stack.LacksPython() &&
		k.Stack.Has(func(f backtrace.Frame) bool { return f.Layer == backtrace.Application && f.Line > 0 })
}

// hasMemory reports whether the archive holds a core of k, or the stack bytes to make one from.
func hasMemory(r *analysis.Report, k *launch.Rank) bool {
	return slices.ContainsFunc(k.Process().Snapshots, func(s archive.Snapshot) bool {
		return r.Evidence.Has(s.Core) || s.Image > 0 && r.Evidence.Has(k.Node.Memory)
	})
}
