package render

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// writeLaunchers gives a line to each place where launchers and proxies ended.
// When ranks hang in MPI_Init, it is for one of these that they wait.
func writeLaunchers(w io.Writer, launchers []*launch.Launcher, full bool) {
	const shown, shownFrames = 4, 4
	type place struct{ program, end, stack string }
	var order []place
	hosts := map[place][]string{}
	for _, l := range slices.Backward(launchers) {
		var names []string
		for _, f := range l.Frames {
			if full || len(names) < shownFrames && (len(names) == 0 || f.Layer != backtrace.System) {
				names = append(names, f.Name())
			}
		}
		p := place{strings.TrimSpace(path.Base(l.Path) + " " + l.Version), l.End, strings.Join(names, " < ")}
		if hosts[p] == nil {
			order = append(order, p)
		}
		hosts[p] = append(hosts[p], l.Host)
	}
	t := table(w)
	defer t.Flush()
	for i, p := range order {
		if i == 0 {
			printf(t, "\nLaunchers")
		} else if i == shown && !full {
			printf(t, "  and %d more; 'jobcrash stacks --launchers' prints them all", len(order)-i)
			break
		}
		slices.Sort(hosts[p])
		printf(t, "  %s on %s\t%s\t%s", p.program, phrase.FewOf(slices.Compact(hosts[p])), p.end, p.stack)
	}
}
