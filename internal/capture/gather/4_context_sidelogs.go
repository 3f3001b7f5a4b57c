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
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

const (
	maxSideLogs     = 4
	maxSideLogDirs  = 16
	maxSideLogNames = 1 << 18 // looked at in one directory
)

// The priorities of a side log, highest first.
const (
	ofOrigin = iota
	ofJob
	ofOtherRank
)

type sideLog struct {
	path     string
	priority int
}

// addSideLogs keeps the logs that programs such as WRF write in place of output.
func (d *draft) addSideLogs(origins []*launch.Rank) {
	logs := slices.DeleteFunc(d.findSideLogs(origins), func(l sideLog) bool { return !d.writtenByJob(l.path) })
	for _, l := range logs[:min(len(logs), maxSideLogs)] {
		if err := d.addText(archive.TextSideLog, l.path, 0, d.request.Capture.SideLogLimit, "capture.side_log_limit"); err != nil {
			d.AddGap("", "a side log could not be read: %v", err)
		}
	}
	if len(logs) > maxSideLogs {
		d.AddGap("", "%d side logs were not kept: a node keeps %d", len(logs)-maxSideLogs, maxSideLogs)
	}
}

// findSideLogs returns the logs that this node is to keep. Nodes do not talk, so in
// a shared directory each takes the logs numbered like its own ranks. The other logs
// go to the node of the script and to the nodes where the job failed.
func (d *draft) findSideLogs(origins []*launch.Rank) (logs []sideLog) {
	priorities, world := map[int]int{}, 0
	for _, p := range d.Processes {
		if p.Rank != nil && p.Rank.Size > 0 {
			priorities[p.Rank.Number], world = ofOtherRank, max(world, p.Rank.Size)
		}
	}
	for _, r := range origins {
		priorities[r.Rank] = ofOrigin
	}
	takesRest := len(origins) > 0 || d.namedStep(slurm.BatchStep) != nil || priorities[0] == ofOtherRank
	for _, dir := range d.sideLogDirs(origins) {
		for _, name := range d.matchingNames(dir) {
			priority, ours := ofJob, takesRest
			if rank, ok := lastNumber(name); ok && rank < world {
				priority, ours = priorities[rank]
			}
			if ours {
				logs = append(logs, sideLog{filepath.Join(dir, name), priority})
			}
		}
	}
	slices.SortFunc(logs, func(a, b sideLog) int { return cmp.Or(a.priority-b.priority, cmp.Compare(a.path, b.path)) })
	return logs
}

func (d *draft) sideLogDirs(origins []*launch.Rank) (dirs []string) {
	for _, r := range origins {
		dirs = append(dirs, r.Process().Dir)
	}
	for _, s := range d.Steps {
		for _, t := range s.Tasks {
			dirs = append(dirs, t.Dir)
		}
	}
	for _, p := range d.Processes {
		dirs = append(dirs, p.Dir)
	}
	dirs = distinct(dirs)
	return dirs[:min(len(dirs), maxSideLogDirs)]
}

func (d *draft) matchingNames(dir string) []string {
	patterns := d.request.Capture.SideLogs
	if len(patterns) == 0 {
		return nil
	}
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil // jobs remove their scratch directories
	}
	defer f.Close()
	names, _ := f.Readdirnames(maxSideLogNames) // an empty directory is an error
	if len(names) == maxSideLogNames {
		d.AddGap("", "only %d files of %s were searched for side logs", maxSideLogNames, dir)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, name) // the configuration has no bad pattern
			return matched
		})
	})
}

// writtenByJob leaves out what earlier runs and other users left, and the job's output.
func (d *draft) writtenByJob(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && ownerOf(info) == d.Job.UID &&
		info.ModTime().After(d.Start.Add(-fileClockSkew)) && info.ModTime().Before(d.End.Add(fileClockSkew)) &&
		!slices.ContainsFunc(d.Texts, func(t archive.Text) bool { return t.Path == path })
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
