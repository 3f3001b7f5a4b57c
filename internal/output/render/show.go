package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// What fits a screen.
const (
	treeLines     = 20
	shownFindings = 3
	shownGaps     = 4
)

// Show writes the answer first, the evidence next and the next command last.
// With full, nothing is folded or left out.
func Show(w io.Writer, r *analysis.Report, full bool) {
	summarize(w, r, full)
	if next := Next(r); next.Command != "" {
		printf(w, "\nNext: %s", next.Command)
	}
}

func summarize(w io.Writer, r *analysis.Report, full bool) {
	headline(w, r)
	lines, gaps := treeLines, shownGaps
	if full {
		lines, gaps = 0, len(r.Gaps)
	}
	if l := r.Verdict.Launch; l != nil {
		Waits(w, r.Verdict)
		if others := describeOthers(r.Verdict); others != "" {
			printf(w, "%s", others)
		}
		writeAbsent(w, r)
		writeImages(w, l.Ranks)
		if slices.ContainsFunc(l.Ranks, func(k *launch.Rank) bool { return len(k.Stack.Frames) > 0 }) {
			printf(w, "")
			writeTree(w, r, l.Ranks, full, lines)
		}
		if r.Verdict.Kind == kinds.OOM {
			writeMemory(w, l.Ranks)
		}
	}
	if v := r.Verdict; full || v.Hang && (v.Phase == verdict.PhaseInit || !v.Launch.MPI) {
		writeLaunchers(w, r.Launchers, full)
	}
	writeGPUs(w, r, full)
	writeFindings(w, r.Findings, full)
	writeGaps(w, r.Gaps, gaps)
}

// writeAbsent lists the ranks of which no process was seen, and says why if that can be told.
func writeAbsent(w io.Writer, r *analysis.Report) {
	v, why := r.Verdict, "no node reported"
	switch allReported := len(r.Job.MissingNodes) == 0 && !v.Provisional; {
	case len(v.Absent) == 0 || v.Hang && v.Waits != nil && len(v.Waits.Absent) == len(v.Absent):
		return
	case allReported && v.Phase == verdict.PhaseInit:
		why = "never started"
	case allReported && v.Running && r.Job.Nodes != "":
		why = "are not running"
	}
	printf(w, "%ss that %s: %s.", strings.ToUpper(v.Launch.Noun[:1])+v.Launch.Noun[1:], why, phrase.Ranges(v.Absent, 8))
}

// writeImages names the containers that the ranks ran in.
func writeImages(w io.Writer, ranks []*launch.Rank) {
	contained := lists.Where(ranks, func(k *launch.Rank) bool { return k.Image != "" })
	images := lists.Map(lists.GroupBy(contained, func(k *launch.Rank) string { return k.Image }), func(same []*launch.Rank) string { return same[0].Image })
	if images != nil {
		printf(w, "Container image: %s", phrase.FewOf(images))
	}
}

func writeFindings(w io.Writer, findings []finding.Finding, full bool) {
	for i, f := range findings {
		if i == 0 {
			printf(w, "\nFindings")
		}
		if !full && i == shownFindings {
			printf(w, "  and %d more; --full lists them all", len(findings)-i)
			break
		}
		printf(w, "  %s [%s]", f.Message, f.ID)
		for _, line := range f.Evidence {
			if full {
				printf(w, "    %s", line)
			}
		}
		printf(w, "    %s", f.Advice)
	}
}

// describeOthers says what became of the ranks that the verdict does not name.
func describeOthers(v verdict.Verdict) string {
	counts := map[launch.Role]int{}
	for _, k := range v.Launch.Ranks {
		counts[k.Role]++
	}
	victims, finished := counts[launch.RoleVictim], counts[launch.RoleFinished]
	noun := v.Launch.Noun
	others := fmt.Sprintf("The other %d %ss", victims+finished, noun)
	switch {
	case v.Hang || v.IsNodeFault() || len(v.Origins) == 0 || v.Waits != nil && len(v.Waits.Waiting) == len(v.Launch.Ranks)-len(v.Origins):
		return ""
	case counts[launch.RoleRunning] > 0 && (v.Waits == nil || len(v.Waits.Waiting) < counts[launch.RoleRunning]):
		return fmt.Sprintf("%d of the %d %ss still run.", counts[launch.RoleRunning], len(v.Launch.Ranks), noun)
	case victims+finished == 0:
		return ""
	case victims+finished == 1 && victims == 1:
		return "The other " + noun + " was ended afterwards."
	case victims+finished == 1:
		return "The other " + noun + " finished."
	case finished == 0:
		return others + " were ended afterwards."
	case victims == 0:
		return others + " finished."
	}
	return fmt.Sprintf("Of the other %ss, %d finished and %d were ended afterwards.", noun, finished, victims)
}

// writeMemory lists the ranks that had used the most.
func writeMemory(w io.Writer, ranks []*launch.Rank) {
	const shown = 8
	ranks = slices.SortedStableFunc(slices.Values(ranks), func(a, b *launch.Rank) int { return cmp.Compare(b.PeakMemory, a.PeakMemory) })
	for i, k := range ranks[:min(len(ranks), shown)] {
		if k.PeakMemory == 0 {
			break
		} else if i == 0 {
			printf(w, "\nPeak memory")
		}
		printf(w, "  %s: %s", launch.Subject([]*launch.Rank{k}), config.Size(k.PeakMemory))
	}
}

// Report writes what Show does, and every thread of the first few origins.
func Report(w io.Writer, r *analysis.Report) {
	summarize(w, r, false)
	for _, l := range r.MPI {
		printf(w, "\n%s in %s\n  device: %s\n  configured with: %s", l.String(), l.Path, l.Device, l.Configure)
	}
	for _, k := range r.Verdict.Origins[:min(len(r.Verdict.Origins), 8)] {
		printf(w, "\nThe threads of %s", launch.Subject([]*launch.Rank{k}))
		Process(w, k.Node, k.Process())
	}
}

// JobID returns the id as Slurm prints it.
func JobID(j analysis.Job) string { return cmp.Or(j.Alias, fmt.Sprint(j.ID)) }

// Title names the job, which has no id if no scheduler ran it.
func Title(j analysis.Job) string {
	if j.ID == 0 {
		return "The command"
	}
	return "Job " + JobID(j)
}

func headline(w io.Writer, r *analysis.Report) {
	name := ""
	if r.Job.Name != "" {
		name = " (" + r.Job.Name + ")"
	}
	printf(w, "%s%s %s: %s.", Title(r.Job), name, r.Verdict.Outcome(), r.Verdict.Summary)
	if caveat := Caveat(r); caveat != "" {
		printf(w, "%s", caveat)
	}
}

// Caveat returns the sentence that goes with a provisional verdict, and "" for a final one.
func Caveat(r *analysis.Report) string {
	switch {
	case !r.Verdict.Provisional:
		return ""
	case r.Verdict.Undecided():
		return "This verdict is provisional: " + r.Awaited() + ", and the cause may lie there."
	}
	return "This verdict is provisional: " + r.Awaited() + ", and more may have failed there."
}

// GapLines says each thing once, with the hosts that it is true of.
func GapLines(gaps []analysis.Gap) (lines []string) {
	for _, same := range lists.GroupBy(gaps, func(g analysis.Gap) [2]string { return [2]string{g.Message, g.Setting} }) {
		line := same[0].Message
		if same[0].Setting != "" {
			line += " (see " + same[0].Setting + ")"
		}
		hosts := slices.Compact(lists.Map(same, func(g analysis.Gap) string { return g.Host })) // a host may have many parts
		if where := phrase.FewOf(hosts); where != "" {
			line = where + ": " + line
		}
		lines = append(lines, line)
	}
	return lines
}

func writeGaps(w io.Writer, gaps []analysis.Gap, most int) {
	lines := GapLines(gaps)
	if len(lines) > 0 {
		printf(w, "\nGaps")
	}
	for _, line := range lines[:min(most, len(lines))] {
		printf(w, "  %s", line)
	}
	if len(lines) > most {
		printf(w, "  and %d more; --full lists them all", len(lines)-most)
	}
}
