package launch

import (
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
func (r *Rank) Threads() []Thread { return r.Node.threads(r.Process(), &r.Outcome) }

// Threads returns the launcher's threads, the one that matters first.
func (l *Launcher) Threads() []Thread { return l.Node.threads(l.Process(), &l.Outcome) }

func (n *Node) threads(p *archive.Process, f *Outcome) []Thread {
	threads := []Thread{}
	index := map[int]int{}
	add := func(id int, s *backtrace.Stack) {
		t := Thread{ID: id, Truncated: s.Truncated, Frames: s.Frames, Stack: s}
		if i, ok := index[id]; !ok {
			index[id], threads = len(threads), append(threads, t)
		} else if i > 0 && s.ReachesBeyond(threads[i].Stack) {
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
