package analysis

import (
	"fmt"
	"path"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

var bulkNames = map[string]string{archive.KindCore: "cores", archive.KindFile: "binaries", archive.KindMemory: "stack memory"}

// gaps lists what the nodes knew to be missing, and what has gone missing since.
func gaps(job *jobdata.Job, late bool) []Gap {
	all := []Gap{}
	for _, err := range job.Unreadable {
		all = append(all, Gap{Message: fmt.Sprintf("a node's report is unreadable: %v", err)})
	}
	for _, p := range job.Parts {
		for _, g := range p.Gaps {
			all = append(all, Gap{Host: slurm.ShortHost(p.Node.Name), Message: g.Message, Setting: g.Setting})
		}
		type absence struct{ kind, reason string }
		var order []absence
		counts := map[absence]int{}
		for _, item := range p.Bulk() {
			if !job.Has(item) {
				a := absence{item.Kind(), job.Absence(item)}
				if counts[a]++; counts[a] == 1 {
					order = append(order, a)
				}
			}
		}
		for _, a := range order {
			all = append(all, Gap{Host: slurm.ShortHost(p.Node.Name), Message: fmt.Sprintf("%s (%d): %s", bulkNames[a.kind], counts[a], a.reason)})
		}
	}
	silence := "no report: nothing looked wrong there, or it has not uploaded yet"
	if late {
		silence = "no report: it may still wait on the node, or be lost"
	}
	for _, node := range job.MissingNodes() {
		all = append(all, Gap{Host: node, Message: silence})
	}
	return all
}

// unnumberedGaps has a gap for each node, step and program with such ranks.
func unnumberedGaps(ranks []*launch.Rank) []Gap {
	var all []Gap
	seen := map[Gap]bool{}
	for _, r := range ranks {
		if !r.Unnumbered {
			continue
		}
		gap := Gap{Host: r.Host, Message: fmt.Sprintf(
			"%s ended before its rank number could be read; 'jobcrash stacks --step %s' shows it by pid", path.Base(r.Program), r.Step)}
		if !seen[gap] {
			all, seen[gap] = append(all, gap), true
		}
	}
	return all
}
