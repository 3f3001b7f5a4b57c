package launch

import (
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

// What several looks at a rank showed.
const (
	ProgressStuck  = "stuck"
	ProgressMoving = "moving"
)

func looks(p *archive.Process) (all []*archive.Snapshot) {
	for i := range p.Snapshots {
		if s := &p.Snapshots[i]; s.Live && len(s.Threads) > 0 {
			all = append(all, s)
		}
	}
	return all
}

// progressOf returns "" if one look is all there was.
func (n *Node) progressOf(p *archive.Process) string {
	all := looks(p)
	if len(all) < 2 {
		return ""
	}
	// An interpreter keeps much of its state on the heap, so its line counts too.
	line := func(s *archive.Snapshot) string {
		if stack := n.Stack(s.Threads[0]); stack.PythonCaller() >= 0 {
			return stack.Frames[stack.PythonCaller()].Place()
		}
		return ""
	}
	for _, s := range all[1:] {
		if s.State != all[0].State || line(s) != line(all[0]) {
			return ProgressMoving
		}
	}
	return ProgressStuck
}

// Watched returns the time between the first and the last look at the rank.
func (r *Rank) Watched() time.Duration {
	all := looks(r.Process)
	return all[len(all)-1].Time.Sub(all[0].Time)
}
