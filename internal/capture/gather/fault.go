//go:build linux

package gather

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// locateFault keeps what tells a full stack or file system from a wild pointer,
// since a reader of the evidence has neither registers nor mappings.
func locateFault(out *archive.Snapshot, s *procstate.Snapshot) {
	for _, signal := range []*archive.Signal{out.Signal, out.Fault} {
		if signal == nil || signal.Address == nil {
			continue
		}
		for _, m := range s.Mappings {
			if m.Start <= *signal.Address && *signal.Address < m.End {
				signal.File = m.Path
			}
		}
	}
	if out.Signal != nil && out.Signal.Number == signals.SEGV && out.Fault == nil && len(s.Threads) > 0 {
		out.StackPointer, _ = s.Threads[0].Registers.Get(s.Arch.SP())
		out.NoStack = s.Memory.ReadMemory(out.StackPointer, make([]byte, 1)) == 0
	}
}
