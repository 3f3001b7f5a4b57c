package launch

import (
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
)

// Thread is one thread at the end of a process.
type Thread struct {
	ID        int               `json:"id"`
	Truncated bool              `json:"truncated"`
	Frames    []backtrace.Frame `json:"frames"`

	Stack *backtrace.Stack `json:"-"`
}

// Threads returns the rank's threads, the one that matters first.
func (r *Rank) Threads() []Thread { return r.Node.threads(r.Process, &r.Outcome) }

// Threads returns the launcher's threads, the one that matters first.
func (l *Launcher) Threads() []Thread { return l.Node.threads(l.Process, &l.Outcome) }

func (n *Node) threads(p *archive.Process, f *Outcome) []Thread {
	threads := []Thread{}
	index := map[int]int{}
	add := func(id int, s *backtrace.Stack) {
		t := Thread{ID: id, Truncated: s.Truncated, Frames: s.Frames, Stack: s}
		if i, ok := index[id]; !ok {
			index[id], threads = len(threads), append(threads, t)
		} else if i > 0 && threads[i].Truncated && len(s.Frames) > len(threads[i].Frames) {
			threads[i] = t
		}
	}
	if f.Stack != backtrace.None {
		add(f.thread, f.Stack)
	}
	for _, s := range p.Snapshots {
		for _, t := range s.Threads {
			if !s.Handled {
				add(t.ID, n.Stack(t))
			}
		}
	}
	return threads
}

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
