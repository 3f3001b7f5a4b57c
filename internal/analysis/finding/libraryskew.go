package finding

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

func init() { register(130, "library-skew", librarySkew) }

// loaded is a file that the ranks of one program loaded on one node.
type loaded struct {
	module        *archive.Module
	program, host string
}

// build is one build of a library, and the nodes that loaded it.
type build struct {
	module *archive.Module
	hosts  []string
}

func librarySkew(j *Job) *Finding {
	var f *Finding
	for _, all := range buildsOf(j.ranks()) {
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

// buildsOf returns the builds of each library. Different programs of one launch need not agree on one.
func buildsOf(ranks []*launch.Rank) [][]*build {
	var files []loaded
	for _, im := range images(ranks) {
		for _, m := range im.modules {
			if identity(m) != "" && path.IsAbs(m.Path) { // the vDSO is the kernel's
				files = append(files, loaded{m, path.Base(im.ranks[0].Program), im.ranks[0].Host})
			}
		}
	}
	libraries := lists.GroupBy(files, func(f loaded) [2]string {
		name, _, _ := strings.Cut(path.Base(f.module.Path), ".so")
		return [2]string{f.program, name}
	})
	return lists.Map(libraries, func(library []loaded) []*build {
		return lists.Map(lists.GroupBy(library, func(f loaded) string { return identity(f.module) }), func(same []loaded) *build {
			hosts := lists.Map(same, func(f loaded) string { return f.host })
			slices.Sort(hosts)
			return &build{same[0].module, slices.Compact(hosts)}
		})
	})
}
