package corefile

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

const maxPath = 4096

func parseFiles(data *cursor.Cursor) []procstate.Mapping {
	count, pageSize := data.U64(), data.U64()
	if count > min(data.Left()/24, maxSegments) {
		return nil
	}
	mappings := make([]procstate.Mapping, count)
	for i := range mappings {
		mappings[i] = procstate.Mapping{Start: data.U64(), End: data.U64(), Offset: data.U64() * pageSize}
	}
	for i := range mappings {
		mappings[i].Path, mappings[i].Deleted = strings.CutSuffix(string(data.Text()), " (deleted)")
	}
	return mappings
}

// completeMappings adds what the file note does not say, and restores the
// order that a snapshot promises.
func (c *Core) completeMappings() {
	mappings := c.Snapshot.Mappings
	if len(mappings) == 0 {
		mappings = c.linkMap()
	}
	if s, ok := c.memory.segment(c.auxv[auxVDSO]); ok && s.Address != 0 {
		mappings = append(mappings, procstate.Mapping{Start: c.auxv[auxVDSO], End: s.Address + s.Size, Path: procstate.VDSO})
	}
	slices.SortStableFunc(mappings, func(a, b procstate.Mapping) int { return cmp.Compare(a.Start, b.Start) })

	kept, end := mappings[:0], uint64(0)
	for _, m := range mappings {
		if m.Start < end || m.End <= m.Start || m.Path == "" {
			continue
		}
		if s, ok := c.memory.segment(m.Start); ok {
			m.Data = s.Flags&elf.PF_X == 0
		}
		if entry := c.auxv[auxEntry]; m.Start <= entry && entry < m.End {
			c.Executable = m.Path
		}
		kept, end = append(kept, m), m.End
	}
	c.Snapshot.Mappings = kept
}
