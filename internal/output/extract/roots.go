package extract

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// roots writes a node's binaries, and returns the folder that has those of each module set. One path
// can stand for two files, as with a container or a program that was built again. Each then gets a root of its own.
func (f *Folder) roots(node string, p *launch.Node) (map[int]string, error) {
	processes := slices.Clone(p.Processes())
	lacksCore := func(p archive.Process) int {
		if slices.ContainsFunc(p.Snapshots, func(s archive.Snapshot) bool { return f.job.Has(s.Core) }) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(processes, func(a, b archive.Process) int { return lacksCore(a) - lacksCore(b) })
	var errs []error
	var layouts []map[string]archive.Item // of each root, by path
	folders := map[int]string{}
	for _, process := range processes {
		if _, done := folders[process.Modules]; done {
			continue
		}
		modules := modulesOf(p, &process)
		i := slices.IndexFunc(layouts, func(layout map[string]archive.Item) bool {
			return !slices.ContainsFunc(modules, func(m archive.Module) bool {
				item, taken := layout[m.Path]
				return taken && item != m.File && (m.File != "" || lacksCore(process) == 0)
			})
		})
		if i < 0 {
			i, layouts = len(layouts), append(layouts, map[string]archive.Item{})
		}
		for _, m := range modules {
			if _, taken := layouts[i][m.Path]; !taken && (m.File != "" || lacksCore(process) == 0) {
				layouts[i][m.Path] = m.File
			}
		}
		folders[process.Modules] = rootName(node, i)
		errs = append(errs, f.Binaries(rootName(node, i), modules))
	}
	for i := range layouts {
		f.buildFolders(rootName(node, i), p.Part)
	}
	return folders, errors.Join(errs...)
}

func rootName(node string, i int) string {
	if i == 0 {
		return path.Join(node, "root")
	}
	return path.Join(node, fmt.Sprint("root.", i+1))
}

func modulesOf(n *launch.Node, p *archive.Process) []archive.Module {
	return lists.Map(n.ModulesOf(p), func(m *archive.Module) archive.Module { return *m })
}
