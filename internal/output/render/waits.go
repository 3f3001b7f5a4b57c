package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/waitgraph"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// Waits writes who waits for whom, with a line for each group of ranks that are alike.
// Of a failure it says only that the others wait for it.
func Waits(w io.Writer, v verdict.Verdict) {
	if v.Waits == nil {
		return
	}
	others, isAll := v.Others()
	if v.Hang {
		t := table(w)
		for _, g := range v.Waits.Groups {
			switch {
			case !g.InCause && isAll && v.Waits.IsCircular():
			case g.Place == "":
				printf(t, "  %s\t%s", GroupName(g), phrase.Shorten(g.Doing, 100))
			default:
				printf(t, "  %s\t%s\t%s", GroupName(g), phrase.Shorten(g.Doing, 100), phrase.Shorten(g.Place, 80))
			}
		}
		t.Flush()
	}
	// The summary of a chain has said who waits.
	if others != "" && (!v.Hang || v.Waits.IsCircular()) {
		printf(w, "%s", others)
	}
	for _, note := range WaitNotes(v) {
		printf(w, "%s", note)
	}
}

// GroupName names the ranks of a group, and counts them if that is hard to see.
func GroupName(g *waitgraph.Group) string {
	name := launch.Numbered(g.Ranks)
	if strings.HasSuffix(name, "...") {
		return fmt.Sprintf("%d ranks (%s)", len(g.Ranks), phrase.Ranges(g.Ranks, 3))
	}
	return name
}

// WaitNotes returns the sentences that say how sure the wait graph is.
func WaitNotes(v verdict.Verdict) (notes []string) {
	switch {
	case v.Waits.Doubt != "" && v.Running:
		notes = append(notes, "They may yet move, since "+v.Waits.Doubt+".")
	case v.Waits.Doubt != "":
		notes = append(notes, "They might yet have moved, since "+v.Waits.Doubt+".")
	case v.Deadlock && v.Waits.Still() == 0:
		notes = append(notes, "This rests on one sample of each rank, which does not show a message that was on its way.")
	}
	switch {
	case v.Still == 0 || v.Hang && !v.Stuck():
	case v.Running:
		notes = append(notes, "They have not moved for "+phrase.Duration(v.Still)+".")
	default:
		notes = append(notes, "They had not moved for "+phrase.Duration(v.Still)+".")
	}
	return notes
}
