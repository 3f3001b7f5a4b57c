package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/triage"
)

// What fits a screen.
const (
	shownFrames = 16
	shownGaps   = 6
)

// Show writes the answer first, the evidence next and the next command last.
func Show(w io.Writer, r *triage.Report) {
	headline(w, r)
	if i := slices.IndexFunc(r.Ranks, func(k *triage.Rank) bool { return k.Role == triage.RoleOrigin && len(k.Frames) > 0 }); i >= 0 {
		printf(w, "")
		writeFrames(w, r.Ranks[i].Frames, shownFrames)
	}
	writeGaps(w, r.Gaps, shownGaps)
	printf(w, "\nNext: %s", Command("jobcrash", "extract", r.Evidence.Name, "job-"+JobID(r.Job)))
}

// Report writes all that Show does, and every stack in full.
func Report(w io.Writer, r *triage.Report) {
	headline(w, r)
	writeGaps(w, r.Gaps, len(r.Gaps))
	for _, k := range r.Ranks {
		if len(k.Process.Snapshots) > 0 {
			printf(w, "\nRank %d on %s (%s)", k.Rank, k.Host, k.Role)
			Process(w, k.Part, k.Process)
		}
	}
}

// JobID returns the id as Slurm prints it.
func JobID(j triage.Job) string { return cmp.Or(j.Alias, fmt.Sprint(j.ID)) }

func headline(w io.Writer, r *triage.Report) {
	name := ""
	if r.Job.Name != "" {
		name = " (" + r.Job.Name + ")"
	}
	printf(w, "Job %s%s failed: %s.", JobID(r.Job), name, r.Verdict.Summary)
}

// writeGaps says each thing once, with the hosts that it is true of.
func writeGaps(w io.Writer, gaps []triage.Gap, most int) {
	var order []triage.Gap
	hosts := map[triage.Gap][]string{}
	for _, g := range gaps {
		key := triage.Gap{Message: g.Message, Setting: g.Setting}
		if hosts[key] == nil {
			order = append(order, key)
		}
		hosts[key] = append(hosts[key], g.Host)
	}
	if len(order) > 0 {
		printf(w, "\nGaps")
	}
	for _, g := range order[:min(most, len(order))] {
		text := g.Message
		if g.Setting != "" {
			text += " (see " + g.Setting + ")"
		}
		if where := FewOf(hosts[g]); where != "" {
			text = where + ": " + text
		}
		printf(w, "  %s", text)
	}
	if len(order) > most {
		printf(w, "  and %d more; --json lists them all", len(order)-most)
	}
}

// FewOf lists the first few names and counts the rest.
func FewOf(names []string) string {
	const few = 3
	if len(names) > few+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
