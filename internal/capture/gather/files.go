//go:build linux

package gather

import (
	"crypto/sha256"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/config"
)

// planFiles names each module's files by their content, and returns those to keep.
func (g *gatherer) planFiles() []Bulk {
	var files []Bulk
	planned := map[archive.Item]bool{}
	plan := func(f *os.File, path string) archive.Item {
		file, size := g.hashFile(f, path)
		if file.Item == "" || planned[file.Item] {
			return file.Item
		}
		if !g.reserve(path, size) {
			return ""
		}
		planned[file.Item] = true
		files = append(files, file)
		return file.Item
	}
	wanted, onStack := g.neededModules()
	for i, m := range g.modulesInOrder() {
		if !wanted[i] {
			continue
		}
		if f := m.File(); f != nil {
			g.Modules[i].File = plan(f, m.Path)
		}
		if f := m.DebugFile(); f != nil && onStack[i] {
			g.Modules[i].DebugFile = plan(f, f.Name())
		}
		if problem := m.Problem(); problem != "" && !m.IsVDSO() {
			g.AddGap("", "%s", problem)
		}
	}
	return files
}

// hashFile returns a Bulk without an Item if the file is not to be kept.
func (g *gatherer) hashFile(f *os.File, path string) (file Bulk, size int64) {
	digest := sha256.New()
	info, err := f.Stat()
	if err == nil {
		if limit := g.request.Capture.FileLimit; info.Size() > int64(limit) {
			g.AddGap("capture.file_limit", "%s (%s) was not kept: the limit is %s", path, config.Size(info.Size()), limit)
			return Bulk{}, 0
		}
		size, err = io.Copy(digest, io.NewSectionReader(f, 0, info.Size()))
	}
	if err != nil {
		g.AddGap("", "%s was not kept: %v", path, err)
		return Bulk{}, 0
	}
	sum := digest.Sum(nil)
	return Bulk{Item: archive.FileItem(sum), What: path, SHA256: sum, Content: io.NewSectionReader(f, 0, size)}, size
}

// neededModules returns the modules that a debugger needs: all of a process with
// a core, and of the others those that some frame is in.
func (g *gatherer) neededModules() (needed, onStack map[int]bool) {
	onStack = map[int]bool{}
	for _, s := range g.Stacks {
		for _, f := range s.Frames {
			onStack[f.Module] = true
		}
	}
	needed = maps.Clone(onStack)
	for _, p := range g.Processes {
		if slices.ContainsFunc(p.Snapshots, func(s archive.Snapshot) bool { return s.Source == archive.SourceCore }) {
			for _, m := range g.ModuleSets[p.Modules] {
				needed[m] = true
			}
		}
	}
	return needed, onStack
}
