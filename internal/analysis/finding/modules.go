package finding

import (
	"cmp"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
)

// image is the ranks of one node that have the same modules. Checks look at
// images, of which a node has few, and not at each rank.
type image struct {
	ranks   []*launch.Rank
	modules []*archive.Module
}

func images(ranks []*launch.Rank) (all []*image) {
	type key struct {
		node *launch.Node
		set  int
	}
	byKey := map[key]*image{}
	for _, r := range ranks {
		k := key{r.Node, r.Process.Modules}
		if k.set == archive.None {
			continue
		}
		im := byKey[k]
		if im == nil {
			im = &image{modules: r.Node.ModulesOf(r.Process)}
			byKey[k], all = im, append(all, im)
		}
		im.ranks = append(im.ranks, r)
	}
	return all
}

// identity tells builds apart wherever they are installed. It is "" if unknown.
func identity(m *archive.Module) string {
	if m.BuildID != "" {
		return m.BuildID
	}
	return strings.TrimPrefix(cmp.Or(string(m.File), m.Digest), archive.KindFile+"/")
}

func release(m *archive.Module) string { return strings.TrimSpace(m.MPI.Vendor + " " + m.MPI.Version) }
