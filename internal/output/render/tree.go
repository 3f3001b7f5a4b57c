package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// treeShape says how much of a tree is drawn.
type treeShape struct {
	siblings int // of one call
	chain    int // calls in a row without a fork
	forks    int // on the way to a call
}

// shapes are tried in turn until the tree fits.
var shapes = []treeShape{{8, 12, 8}, {5, 8, 5}, {4, 6, 3}, {3, 5, 2}, {3, 4, 1}, {2, 3, 1}}

type treeRow struct{ ranks, call, place, note string }

// treeDrawing lays a merged tree out as rows.
type treeDrawing struct {
	treeShape
	report *analysis.Report
	rows   []treeRow
}

// writeTree draws the stacks of ranks in about that many lines, or whole for 0.
func writeTree(w io.Writer, r *analysis.Report, ranks []*launch.Rank, full bool, lines int) {
	root := launch.Tree(ranks, full)
	var d treeDrawing
	for _, shape := range shapes {
		if lines == 0 {
			shape = treeShape{len(ranks), 1 << 20, 1 << 20}
		}
		d = treeDrawing{treeShape: shape, report: r}
		if d.children(root, "", 0, true); lines == 0 || len(d.rows) <= lines {
			break
		}
	}
	t := table(w)
	defer t.Flush()
	for _, row := range d.rows {
		if lines > 0 {
			row.call = phrase.Shorten(row.call, 60)
		}
		if row.note != "" {
			printf(t, "%s\t%s\t%s  ← %s", row.ranks, row.call, row.place, row.note)
		} else {
			printf(t, "%s\t%s\t%s", row.ranks, row.call, row.place)
		}
	}
}

func (d *treeDrawing) count(ranks []*launch.Rank) string {
	if l := ranks[0].Launch; l.Noun != launch.NounRank && len(l.Ranks) == 1 {
		return ""
	}
	width := len(fmt.Sprint(len(d.report.Ranks)))
	return fmt.Sprintf("  %*d [%s]", width, len(ranks), cmp.Or(phrase.Ranges(launch.Numbers(ranks), 3), fmt.Sprint("pid ", ranks[0].PID)))
}

// children draws the calls made from b. Those of the root hang from nothing.
func (d *treeDrawing) children(b *launch.Branch, indent string, forks int, isRoot bool) {
	shown := b.Children[:min(len(b.Children), d.siblings)]
	if forks > d.forks {
		// Deep down, only the way to the origin is worth its lines.
		shown = slices.DeleteFunc(slices.Clone(shown[:min(len(shown), 1)]), func(c *launch.Branch) bool { return !c.Origin })
	}
	for i, child := range shown {
		stem, below := "├─ ", "│  "
		if isRoot {
			stem, below = "", ""
		} else if i == len(b.Children)-1 {
			stem, below = "└─ ", "   "
		}
		d.chainFrom(child, indent+stem, indent+below, forks)
	}
	if rest := b.Children[len(shown):]; len(rest) > 0 {
		var ranks []*launch.Rank
		for _, child := range rest {
			ranks = append(ranks, child.Ranks...)
		}
		d.rows = append(d.rows, treeRow{ranks: d.count(ranks), call: fmt.Sprintf("%s└─ (%d more places)", indent, len(rest))})
	}
}

// chainFrom draws b and the calls below it down to the next fork, without
// indenting further, so that a deep stack stays on the screen.
func (d *treeDrawing) chainFrom(b *launch.Branch, first, below string, forks int) {
	chain := []*launch.Branch{b}
	for len(b.Children) == 1 && len(b.Ended) == 0 {
		b = b.Children[0]
		chain = append(chain, b)
	}
	left := len(chain) - d.chain + 1
	for i, link := range chain {
		row := d.row(link)
		switch {
		case i == 0:
			row.ranks, row.call = d.count(link.Ranks), first+row.call
		case left > 1 && i == 1:
			row = treeRow{call: fmt.Sprintf("%s(%d calls)", below, left)}
		case left > 1 && i <= left:
			continue
		default:
			row.call = below + row.call
		}
		d.rows = append(d.rows, row)
	}
	d.children(b, below, forks+1, false)
}

func (d *treeDrawing) row(b *launch.Branch) treeRow {
	row := treeRow{call: b.Frame.Name(), place: b.Frame.Place()}
	if b.Repeats > 1 {
		row.call += fmt.Sprintf(" (%d times)", b.Repeats)
	}
	if first := b.Ranks[0]; b.Frame.Layer == backtrace.MPI && b.Frame.Offset == "" {
		if m := first.Library(); m != nil {
			row.place = m.MPI.Vendor + " " + m.MPI.Version
		}
	}
	if v := d.report.Verdict; !v.Hang && slices.ContainsFunc(b.Ended, func(r *launch.Rank) bool { return r.Role == launch.RoleOrigin }) {
		if row.note = v.Signal; v.Signal == "" {
			row.note = "origin"
		}
	}
	return row
}
