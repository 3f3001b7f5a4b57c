package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// Of a deep stack, the frames at each end; of a C++ name, the bytes.
const (
	innerFrames = 36
	outerFrames = 8
	nameBytes   = 120
)

// stackLines spells a stack out, with the build id of each module in it.
func stackLines(frames []backtrace.Frame, truncated bool) (lines []string) {
	var builds []string
	depth := 0
	for i, f := range frames {
		depth += f.Skipped + 1
		if hidden := len(frames) - innerFrames - outerFrames; hidden > 1 && i >= innerFrames && i < innerFrames+hidden {
			if i == innerFrames {
				lines = append(lines, fmt.Sprintf("    (%d frames cut)", hidden))
			}
			continue
		}
		if f.Skipped > 0 {
			lines = append(lines, fmt.Sprintf("    (%d frames not recorded)", f.Skipped))
		}
		line := fmt.Sprintf("#%-2d %s", depth-1, clip(f.Label(), nameBytes))
		if f.File != "" {
			line += " at " + clip(source(f), nameBytes)
		}
		if f.Function != "" && !f.Python {
			line += " (" + clip(address(f), nameBytes) + ")"
		}
		lines = append(lines, line)
		if build := clip("    "+f.Module+": build id "+cmp.Or(f.BuildID, "none"), lineBytes); f.Module != "" && !slices.Contains(builds, build) {
			builds = append(builds, build)
		}
	}
	if truncated {
		lines = append(lines, "    (outer frames missing)")
	}
	if len(frames) == 0 {
		lines = append(lines, "(no stack)")
	}
	return append(lines, builds...)
}

// place is the same for stacks that are in the same calls. It leaves out
// offsets, which differ among ranks that spin in one loop.
func place(frames []backtrace.Frame) string {
	var key strings.Builder
	for _, f := range frames {
		key.WriteString(f.Name() + "\x00" + f.Place() + "\x00" + f.BuildID + "\x00")
	}
	return key.String()
}

func describeRanks(ranks []*launch.Rank) string {
	k, hosts := ranks[0], code(phrase.FewOf(launch.Hosts(ranks)))
	noun := k.Launch.Noun
	switch numbered := k.Rank >= 0 && noun != launch.NounProcess; {
	case len(ranks) == 1 && numbered:
		return fmt.Sprintf("%s%s %d on %s", strings.ToUpper(noun[:1]), noun[1:], k.Rank, hosts)
	case len(ranks) == 1:
		return fmt.Sprintf("Process %d (%s) on %s", k.PID, code(path.Base(k.Program)), hosts)
	case numbered:
		return fmt.Sprintf("%d %s (%s) on %s", len(ranks), plural(noun), phrase.Ranges(launch.Numbers(ranks), 6), hosts)
	}
	return fmt.Sprintf("%d processes on %s", len(ranks), hosts)
}

// byPlace groups ranks by where and how they ended, the largest group first.
func byPlace(ranks []*launch.Rank) [][]*launch.Rank {
	places := map[*backtrace.Stack]string{}
	groups := lists.GroupBy(ranks, func(k *launch.Rank) [2]string {
		if _, ok := places[k.Stack]; !ok {
			places[k.Stack] = place(k.Stack.Frames)
		}
		return [2]string{places[k.Stack], k.End}
	})
	slices.SortStableFunc(groups, func(a, b []*launch.Rank) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

func writeGroups(s *section, groups [][]*launch.Rank) {
	for _, ranks := range groups {
		k := ranks[0]
		s.add("\n%s, ended by %s:", describeRanks(ranks), code(k.End))
		s.block(stackLines(k.Stack.Frames, k.Truncated))
	}
}

func writeOtherThreads(s *section, owner string, threads []launch.Thread) {
	if len(threads) < 2 {
		return
	}
	for _, same := range lists.GroupBy(threads[1:], func(t launch.Thread) string { return place(t.Frames) }) {
		more := ""
		if len(same) > 1 {
			more = fmt.Sprintf(" and %d more like it", len(same)-1)
		}
		s.add("\n%s, thread %d%s:", owner, same[0].ID, more)
		s.block(stackLines(same[0].Frames, same[0].Truncated))
	}
}

func writeOrigins(s *section, r *analysis.Report) {
	groups := byPlace(r.Verdict.Origins)
	writeGroups(s, groups)
	for _, ranks := range groups {
		writeOtherThreads(s, describeRanks(ranks[:1]), ranks[0].Threads())
	}
}

func writeOthers(s *section, r *analysis.Report) {
	groups := byPlace(lists.Where(subject(r), func(k *launch.Rank) bool { return k.Role != launch.RoleOrigin }))
	writeGroups(s, groups)
	// In a hang that names nobody, a progress thread may be all there is to go by.
	if len(groups) > 0 && len(r.Verdict.Origins) == 0 {
		writeOtherThreads(s, describeRanks(groups[0][:1]), groups[0][0].Threads())
	}
}

func writeLaunchers(s *section, r *analysis.Report) {
	if usesMPI(r) {
		s.fact("Slurm's MPI type", r.SlurmMPIType)
	}
	launchers := slices.Clone(r.Launchers)
	slices.SortStableFunc(launchers, func(a, b *launch.Launcher) int { return cmp.Compare(a.Role, b.Role) })
	groups := lists.GroupBy(launchers, func(l *launch.Launcher) [4]string { return [4]string{l.Path, l.Version, l.End, place(l.Frames)} })
	for _, same := range groups {
		l, hosts := same[0], lists.Map(same, func(l *launch.Launcher) string { return l.Host })
		s.add("- The %s %s on %s, ended by %s", l.Role, code(strings.TrimSpace(l.Path+" "+l.Version)), code(phrase.FewOf(hosts)), code(l.End))
		if args := share.Arguments(l.Command); len(args) > 2 {
			s.add("  - Started as %s", code(shell.Quote(args...)))
		}
	}
	// Without MPI, a launcher that exited has only passed a status on.
	groups = lists.Where(groups, func(same []*launch.Launcher) bool { return usesMPI(r) || same[0].How != launch.Exited })
	for _, same := range groups {
		if l := same[0]; len(l.Frames) > 0 {
			s.add("\n%s on %s:", code(path.Base(l.Path)), code(l.Host))
			s.block(stackLines(l.Frames, l.Threads()[0].Truncated))
		}
	}
	for _, same := range groups {
		writeOtherThreads(s, code(path.Base(same[0].Path)), same[0].Threads())
	}
}
