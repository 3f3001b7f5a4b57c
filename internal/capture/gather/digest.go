//go:build linux

package gather

import "io"

// digestBudget bounds what is read only to tell modules apart. A Python
// environment can map gigabytes of libraries that have no build id.
const digestBudget = 512 << 20

// digestModules lets a reader compare between nodes the modules that have no
// build id and are not kept.
func (g *gatherer) digestModules() {
	room, skipped := min(digestBudget, int64(g.request.Capture.FileLimit)), 0
	for i, m := range g.modulesInOrder() {
		if g.Modules[i].BuildID != "" || g.Modules[i].File != "" || m.File() == nil {
			continue
		}
		size, err := m.File().Seek(0, io.SeekEnd)
		if err != nil || size > room {
			skipped++
			continue
		}
		room -= size
		file, _ := g.hashFile(m.File(), m.Path)
		g.Modules[i].Digest = string(file.Item)
	}
	if skipped > 0 {
		g.AddGap("", "%d modules without a build id are too large to be compared between nodes", skipped)
	}
}
