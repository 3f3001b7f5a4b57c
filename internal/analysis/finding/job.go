package finding

import (
	"cmp"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Job is what a finding is drawn from.
type Job struct {
	Verdict  verdict.Verdict
	Facts    witness.Facts
	Nodes    []*launch.Node
	Launches []*launch.Launch
}

// said returns the first message of a kind, in the output or else in a side log,
// that holds one of the phrases, if any are given.
func (j *Job) said(kind joblog.Kind, phrases ...string) *joblog.Event {
	for _, f := range j.Facts {
		if f.Type == witness.Message && f.Said.Kind == kind && (phrases == nil || holds(f.Said.Message, phrases...)) {
			return &f.Said
		}
	}
	return nil
}

// ranks returns those of the launch that the verdict is about.
func (j *Job) ranks() []*launch.Rank {
	if j.Verdict.Launch == nil {
		return nil
	}
	return j.Verdict.Launch.Ranks
}

// faulted returns the origins that died of a signal.
func (j *Job) faulted(signal int) []*launch.Rank {
	return lists.Where(j.Verdict.Origins, func(r *launch.Rank) bool { return r.Fault().Number == signal })
}

// limit returns a soft limit of a rank, if it is known and limits.
func limit(r *launch.Rank, name string) (config.Size, bool) {
	soft, known := r.Limit(name)
	return config.Size(soft), known && soft != archive.Unlimited
}

// image is the ranks of one node that have the same modules. Checks look at
// images, of which a node has few, and not at each rank.
type image struct {
	ranks   []*launch.Rank
	modules []*archive.Module
}

func images(ranks []*launch.Rank) []*image {
	type key struct {
		node *launch.Node
		set  int
	}
	groups := lists.GroupBy(ranks, func(r *launch.Rank) key { return key{r.Node, r.Process.Modules} })
	return lists.Map(groups, func(same []*launch.Rank) *image { return &image{same, same[0].Node.ModulesOf(same[0].Process)} })
}

// identity tells builds apart wherever they are installed. It is "" if unknown.
func identity(m *archive.Module) string {
	if m.BuildID != "" {
		return m.BuildID
	}
	return strings.TrimPrefix(cmp.Or(string(m.File), m.Digest), archive.KindFile+"/")
}

func release(m *archive.Module) string { return strings.TrimSpace(m.MPI.Vendor + " " + m.MPI.Version) }
