//go:build linux

package gather

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

const (
	maxSideLogs     = 4
	maxSideLogDirs  = 16
	maxSideLogNames = 1 << 18 // looked at in one directory
)

// The claims of a side log to be kept, strongest first.
const (
	ofOrigin = iota
	ofJob
	ofOtherRank
)

type sideLog struct {
	path  string
	claim int
}

// addSideLogs keeps the logs that programs such as WRF write in place of output.
func (g *gatherer) addSideLogs(origins []*launch.Rank) {
	limit := g.request.Capture.SideLogLimit
	logs := slices.DeleteFunc(g.findSideLogs(origins), func(l sideLog) bool { return !g.writtenByJob(l.path) })
	for _, l := range logs[:min(len(logs), maxSideLogs)] {
		text, err := readText(archive.TextSideLog, l.path, 0, int64(limit))
		if err != nil {
			g.AddGap("", "a side log could not be read: %v", err)
			continue
		}
		if text.Size > int64(limit) {
			g.AddGap("capture.side_log_limit", "%s of the middle of %s was not kept", config.Size(text.Size)-limit, l.path)
		}
		g.Texts = append(g.Texts, text)
	}
	if len(logs) > maxSideLogs {
		g.AddGap("", "%d side logs were not kept: a node keeps %d", len(logs)-maxSideLogs, maxSideLogs)
	}
}

// findSideLogs returns this node's share. Nodes do not talk, so in a shared
// directory each takes the logs numbered like its own ranks, and the others go to
// the node of the script and to those where the job failed.
func (g *gatherer) findSideLogs(origins []*launch.Rank) (logs []sideLog) {
	claims, world := map[int]int{}, 0
	for _, p := range g.Processes {
		if p.Rank != nil && p.Rank.Size > 0 {
			claims[p.Rank.Number], world = ofOtherRank, max(world, p.Rank.Size)
		}
	}
	for _, r := range origins {
		claims[r.Rank] = ofOrigin
	}
	takesRest := len(origins) > 0 || g.namedStep(slurm.BatchStep) != nil || claims[0] == ofOtherRank
	for _, dir := range g.sideLogDirs(origins) {
		for _, name := range g.matchingNames(dir) {
			claim, ours := ofJob, takesRest
			if rank, ok := lastNumber(name); ok && rank < world {
				claim, ours = claims[rank]
			}
			if ours {
				logs = append(logs, sideLog{filepath.Join(dir, name), claim})
			}
		}
	}
	slices.SortFunc(logs, func(a, b sideLog) int { return cmp.Or(a.claim-b.claim, cmp.Compare(a.path, b.path)) })
	return logs
}

func (g *gatherer) sideLogDirs(origins []*launch.Rank) (dirs []string) {
	add := func(dir string) {
		if dir != "" && len(dirs) < maxSideLogDirs && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, r := range origins {
		add(r.Process.Dir)
	}
	for _, s := range g.Steps {
		for _, t := range s.Tasks {
			add(t.Dir)
		}
	}
	for _, p := range g.Processes {
		add(p.Dir)
	}
	return dirs
}

func (g *gatherer) matchingNames(dir string) []string {
	patterns := g.request.Capture.SideLogs
	if len(patterns) == 0 {
		return nil
	}
	d, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil // jobs remove their scratch directories
	}
	defer d.Close()
	names, _ := d.Readdirnames(maxSideLogNames) // an empty directory is an error
	if len(names) == maxSideLogNames {
		g.AddGap("", "only %d files of %s were searched for side logs", maxSideLogNames, dir)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, name) // the configuration has no bad pattern
			return matched
		})
	})
}

// writtenByJob leaves out what earlier runs and other users left, and the job's output.
func (g *gatherer) writtenByJob(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Sys().(*syscall.Stat_t).Uid == g.Job.UID &&
		info.ModTime().After(g.Start.Add(-fileClockSkew)) && info.ModTime().Before(g.End.Add(fileClockSkew)) &&
		!slices.ContainsFunc(g.Texts, func(t archive.Text) bool { return t.Path == path })
}

// lastNumber returns 3 for "rsl.error.0003" and for "PET3.ESMF_LogFile".
func lastNumber(name string) (int, bool) {
	numbers := strings.FieldsFunc(name, func(r rune) bool { return r < '0' || r > '9' })
	if len(numbers) == 0 {
		return 0, false
	}
	n, err := strconv.Atoi(numbers[len(numbers)-1])
	return n, err == nil
}
