package share

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

// Kept is what a shared archive holds, for its owner to check before sending it.
type Kept struct {
	original, report    *analysis.Report
	variables           Variables // every name that was met, and whether it was kept
	libraries, tooLarge []string
	size, sources       int
	hadSources          bool
}

// Print lists what was kept and what was not.
func (k *Kept) Print(w io.Writer) {
	line := func(format string, args ...any) { fmt.Fprintln(w, render.Line(fmt.Sprintf(format, args...))) }
	processes, lines, hosts := 0, 0, map[string]bool{}
	for _, n := range k.report.Nodes {
		processes += len(n.Processes())
		hosts[n.Node.Name] = true // a node may have many parts
		for _, t := range n.Texts {
			for l := range bytes.Lines(slices.Concat(t.Head, t.Tail)) {
				if string(l) != placeholder {
					lines++
				}
			}
		}
	}
	variables := slices.DeleteFunc(slices.Sorted(maps.Keys(k.variables)), func(name string) bool { return !k.variables[name] })
	line("Kept, in %.2f MB:", float64(k.size)/1e6)
	line("  stacks:    with function names, source paths, exits and limits (processes: %d; nodes: %d)", processes, len(hosts))
	line("  names:     of the job, its user, cluster, nodes, programs and libraries; facts of the nodes")
	line("  output:    %d lines: its end, and the messages that the verdict rests on", lines)
	line("  variables: %s", orNone(variables))
	line("  libraries: %s", orNone(k.libraries))
	if k.sources > 0 {
		line("  sources:   the files that are listed above (%d)", k.sources)
	}
	line("Left out: cores and stack memory, the application's binaries and arguments, the script,")
	line("  the rest of the output and of side logs, and %d other variables.", len(k.variables)-len(variables))
	if k.hadSources && k.sources == 0 {
		line("The source files are left out too; --sources keeps them.")
	}
	if len(k.tooLarge) > 0 {
		line("Too large to fit: %s.", phrase.FewOf(k.tooLarge))
	}
	if lost := lostFindings(k.original, k.report); len(lost) > 0 {
		line("These findings rest on what was left out: %s.", strings.Join(lost, ", "))
	}
	if !sameVerdict(k.original, k.report) {
		line("The verdict rests on what was left out, and now reads: %s.", k.report.Verdict.Summary)
	}
}

func orNone(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }
