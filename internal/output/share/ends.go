package share

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

// How much of the output a bug report shows.
const (
	endFiles = 3
	endLines = 40
	// EndBytes bounds all ends together, as Printable spells them out.
	EndBytes = 6000
)

// End is the last lines of an output file.
type End struct {
	Text  *archive.Text
	Bytes []byte
}

// Outputs lists the output files that are not empty, each once: those on the
// script's node first, and then those on the nodes that the verdict names.
func Outputs(r *analysis.Report) (texts []*archive.Text) {
	order := func(n *launch.Node) int {
		if n.StepByID(slurm.BatchStep) != nil {
			return 0
		} else if slices.Contains(r.Verdict.Hosts, n.Host) {
			return 1
		}
		return 2
	}
	seen := map[string]bool{}
	for _, n := range slices.SortedStableFunc(slices.Values(r.Nodes), func(a, b *launch.Node) int { return cmp.Compare(order(a), order(b)) }) {
		for i := range n.Texts {
			if t := &n.Texts[i]; t.Kind == archive.TextOutput && len(t.Head)+len(t.Tail) > 0 && !seen[t.Path] {
				seen[t.Path], texts = true, append(texts, t)
			}
		}
	}
	return texts
}

// Ends returns the output that may leave the site whatever it says.
func Ends(r *analysis.Report) []End {
	texts := Outputs(r)
	texts = texts[:min(len(texts), endFiles)]
	return lists.Map(texts, func(t *archive.Text) End { return End{t, LastLines(t, endLines, EndBytes/len(texts))} })
}

// LastLines returns the end of a text, in at most room bytes once it is printable.
func LastLines(t *archive.Text, lines, room int) []byte {
	text := t.Tail
	if len(text) == 0 {
		text = t.Head
	}
	start := len(text)
	for n := 0; n < lines && start > 0; n++ {
		from := bytes.LastIndexByte(text[:start-1], '\n') + 1
		size := len(Printable(text[from:start])) + 1
		if size > room {
			if n == 0 {
				start = max(from, start-room/4+1) // a byte takes four to spell at most
			}
			break
		}
		start, room = from, room-size
	}
	return text[start:]
}

// Printable spells out all that a terminal would act on, but for ends of lines and tabs.
func Printable(text []byte) string {
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	for i, line := range lines {
		lines[i] = render.Line(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n")
}
