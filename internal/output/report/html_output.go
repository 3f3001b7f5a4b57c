package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// How much of the output a page holds: the end of each file, and what is around the verdict's lines.
const (
	pageOutputs     = 8
	pageOutputLines = 1000
	pageOutputBytes = 64 << 10
	pageLineBytes   = 2000
	contextLines    = 10
)

// output is what the page shows of one file.
type output struct {
	Path          string
	Size          int64
	Marked, Whole bool
	Pieces        []piece
}

// piece is a run of ordinary lines, one marked line, or a place where lines are left out.
type piece struct {
	Text        string
	Marked, Gap bool
	Cause       bool // the marked line that says most
}

// outputsOf returns the files that hold the verdict's lines, then the others, and how many more there are.
func outputsOf(r *analysis.Report) ([]output, int) {
	marks := verdictMarks(r)
	texts := append(lists.Map(marks, func(m mark) *archive.Text { return m.text }), share.Outputs(r)...)
	files, more := first(lists.GroupBy(texts, func(t *archive.Text) string { return t.Path }), pageOutputs)
	return lists.Map(files, func(copies []*archive.Text) output {
		return newOutput(copies[0], lists.Where(marks, func(m mark) bool { return m.text == copies[0] }))
	}), more
}

func newOutput(t *archive.Text, marks []mark) output {
	lines, tail := linesOf(t)
	o := output{Path: t.Path, Size: t.Size, Marked: len(marks) > 0, Whole: t.Size <= int64(len(t.Head)+len(t.Tail))}
	lacksMiddle, next := !o.Whole, 0
	var run []string
	flush := func() {
		if run != nil {
			o.Pieces, run = append(o.Pieces, piece{Text: strings.Join(run, "\n")}), nil
		}
	}
	for _, i := range keptLines(lines, marks) {
		if i > next || i == tail && lacksMiddle {
			flush()
			o.Pieces, o.Whole = append(o.Pieces, piece{Gap: true}), false
		}
		next, o.Whole = i+1, o.Whole && len(lines[i]) <= pageLineBytes
		if at := slices.IndexFunc(marks, func(m mark) bool { return m.line == i }); at >= 0 {
			flush()
			o.Pieces = append(o.Pieces, piece{Text: excerpt(lines[i], marks[at].column), Marked: true, Cause: at == 0})
		} else {
			run = append(run, excerpt(lines[i], len(lines[i])))
		}
	}
	flush()
	return o
}

// keptLines returns the indices of the lines to show, in order.
func keptLines(lines []string, marks []mark) []int {
	kept := map[int]bool{}
	for i, room := len(lines)-1, pageOutputBytes; i >= 0 && room > 0 && len(kept) < pageOutputLines; i-- {
		kept[i], room = true, room-len(excerpt(lines[i], len(lines[i])))
	}
	for _, m := range marks {
		for i := max(0, m.line-contextLines); i < min(len(lines), m.line+contextLines+1); i++ {
			kept[i] = true
		}
	}
	return slices.Sorted(maps.Keys(kept))
}

// excerpt makes a line printable, and of a long one keeps the part around a column.
func excerpt(line string, column int) string {
	if len(line) > pageLineBytes {
		from := min(max(0, column-pageLineBytes/10), len(line)-pageLineBytes)
		part := strings.ToValidUTF8(line[from:from+pageLineBytes], "")
		if from > 0 {
			part = "[cut]" + part
		}
		if from+pageLineBytes < len(line) {
			part += "[cut]"
		}
		line = part
	}
	return share.Printable([]byte(line))
}
