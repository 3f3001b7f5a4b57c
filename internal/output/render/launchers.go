package render

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

// writeLaunchers gives a line to each place where launchers and proxies ended.
// When ranks hang in MPI_Init, it is for one of these that they wait.
func writeLaunchers(w io.Writer, launchers []*launch.Launcher, full bool) {
	const shown, shownFrames = 4, 4
	type place struct{ program, end, stack string }
	placeOf := func(l *launch.Launcher) place {
		var names []string
		for _, f := range l.Frames {
			if full || len(names) < shownFrames && (len(names) == 0 || f.Layer != backtrace.System) {
				names = append(names, f.Name())
			}
		}
		return place{strings.TrimSpace(path.Base(l.Path) + " " + l.Version), l.End, strings.Join(names, " < ")}
	}
	latestFirst := slices.Clone(launchers)
	slices.Reverse(latestFirst)
	groups := lists.GroupBy(latestFirst, placeOf)
	t := table(w)
	defer t.Flush()
	for i, same := range groups {
		if i == 0 {
			printf(t, "\nLaunchers")
		} else if i == shown && !full {
			printf(t, "  and %d more; 'jobcrash stacks --launchers' prints them all", len(groups)-i)
			break
		}
		p, hosts := placeOf(same[0]), lists.Map(same, func(l *launch.Launcher) string { return l.Host })
		slices.Sort(hosts)
		printf(t, "  %s on %s\t%s\t%s", p.program, phrase.FewOf(slices.Compact(hosts)), p.end, p.stack)
	}
}
