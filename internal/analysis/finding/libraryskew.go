package finding

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

func init() { register(130, "library-skew", librarySkew) }

// build is one build of a library, and the nodes that loaded it.
type build struct {
	module *archive.Module
	hosts  []string
}

// library is what nodes should agree on. Different programs of one launch need not.
type library struct{ program, name string }

func librarySkew(j *Job) *Finding {
	var f *Finding
	order, builds := buildsOf(j.ranks())
	for _, l := range order {
		all := builds[l]
		slices.SortStableFunc(all, func(a, b *build) int { return len(b.hosts) - len(a.hosts) })
		usual, odd := all[0], all[len(all)-1]
		// One process may hold two files of one name, as Python packages do.
		if len(all) == 1 || slices.Contains(usual.hosts, odd.hosts[0]) {
			continue
		}
		if f == nil {
			f = &Finding{
				Message: sentence("%s loaded %s, but %s loaded %s", phrase.FewOf(odd.hosts), odd.module.Path, phrase.FewOf(usual.hosts), usual.module.Path),
				Advice:  "Install the same build on every node, or use one copy on a shared file system. Compare LD_LIBRARY_PATH with jobcrash env --diff.",
			}
			if odd.module.Path == usual.module.Path {
				f.Message = sentence("%s is a different build on %s than on %s", odd.module.Path, phrase.FewOf(odd.hosts), phrase.FewOf(usual.hosts))
			}
		}
		for _, b := range all {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %s (%.16s)", phrase.FewOf(b.hosts), b.module.Path, identity(b.module)))
		}
	}
	return f
}

func buildsOf(ranks []*launch.Rank) (order []library, builds map[library][]*build) {
	builds = map[library][]*build{}
	type key struct {
		library
		identity string
	}
	known := map[key]*build{}
	for _, im := range images(ranks) {
		program, host := path.Base(im.ranks[0].Program), im.ranks[0].Host
		for _, m := range im.modules {
			name, _, _ := strings.Cut(path.Base(m.Path), ".so")
			k := key{library{program, name}, identity(m)}
			if k.identity == "" || !path.IsAbs(m.Path) {
				continue // the vDSO is the kernel's
			}
			b := known[k]
			if b == nil {
				if builds[k.library] == nil {
					order = append(order, k.library)
				}
				b = &build{module: m}
				known[k], builds[k.library] = b, append(builds[k.library], b)
			}
			if !slices.Contains(b.hosts[max(0, len(b.hosts)-1):], host) {
				b.hosts = append(b.hosts, host)
			}
		}
	}
	// Ranks that are dealt round the nodes bring a node up more than once.
	for _, b := range known {
		slices.Sort(b.hosts)
		b.hosts = slices.Compact(b.hosts)
	}
	return order, builds
}
