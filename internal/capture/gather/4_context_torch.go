//go:build linux

package gather

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

const maxFlightDumps = 256

// addFlightDumps sums up the dumps that PyTorch's flight recorder wrote for this node's workers.
// A folder may be shared with other nodes and other jobs, so a file must also be newer than its worker.
func (d *draft) addFlightDumps() {
	job := launch.NewJob([]*archive.Part{d.Part})
	l := job.Last(func(l *launch.Launch) bool { return l.Workers && l.Noun == launch.NounRank })
	if l == nil {
		return
	}
	if len(l.Ranks) > maxFlightDumps {
		d.AddGap("", "flight-recorder dumps were sought for only %d of %d workers", maxFlightDumps, len(l.Ranks))
	}
	for _, r := range l.Ranks[:min(len(l.Ranks), maxFlightDumps)] {
		paths := lists.Map(torch.DumpPrefixes(r.Getenv), func(prefix string) string {
			if prefix += strconv.Itoa(r.Rank); !filepath.IsAbs(prefix) {
				return filepath.Join(r.Process().Dir, prefix)
			}
			return prefix
		})
		if path := lists.Find(paths, func(path string) bool { return filepath.IsAbs(path) && d.writtenByWorker(path, r.Process()) }); path != "" {
			if err := d.addFlightDump(r, path); err != nil {
				d.AddGap("", "the flight-recorder dump %s was not read: %v", path, err)
			}
		}
	}
}

func (d *draft) writtenByWorker(path string, p *archive.Process) bool {
	info, err := os.Lstat(path)
	return err == nil && d.writtenByJob(path) && info.ModTime().After(p.Start.Add(-fileClockSkew)) &&
		(p.Exit == nil || p.Exit.Time.IsZero() || info.ModTime().Before(p.Exit.Time.Add(fileClockSkew)))
}

func (d *draft) addFlightDump(r *launch.Rank, path string) error {
	f, info, err := openRegular(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	groups, err := torch.ReadDump(f)
	// Its entries are dated by a node's clock, which tells a worker from one that ended a moment before it began.
	earlier := func(g archive.ProcessGroup) bool {
		return r.Process().Exit != nil && g.Collective != nil && !g.Collective.Time.IsZero() && g.Collective.Time.Before(r.Process().Start)
	}
	if err == nil && !slices.ContainsFunc(groups, earlier) {
		d.FlightDumps = append(d.FlightDumps, archive.FlightDump{Rank: r.Rank, Path: path, Time: info.ModTime(), Groups: groups})
	}
	return err
}
