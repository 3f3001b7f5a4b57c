package finding

import (
	"cmp"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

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
