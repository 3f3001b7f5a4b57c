package triage

import (
	"fmt"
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
		if stack := n.Stack(s.Threads[0]); stack.pythonCaller() >= 0 {
			return stack.Frames[stack.pythonCaller()].Place()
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

// stillRunning completes the verdict on a launch that was only looked at. Ranks
// that pass each other are no hang, wherever they happen to be.
func stillRunning(v *Verdict, l *Launch) *Verdict {
	is := func(progress string) func(*Rank) bool { return func(r *Rank) bool { return r.Progress == progress } }
	stuck, moving := where(l.Ranks, is(ProgressStuck)), where(l.Ranks, is(ProgressMoving))
	if stuck == nil && moving == nil {
		return hang(v, l)
	} else if stuck == nil {
		v.Summary = "it is making progress"
		return v.blame(l, nil, "")
	}
	all := looks(stuck[0].Process)
	span := all[len(all)-1].Time.Sub(all[0].Time).Round(100 * time.Millisecond)
	if moving == nil {
		v.Summary = fmt.Sprintf("it did not move in %s,", span)
		return hang(v, l)
	}
	progress := fmt.Sprintf("%s made progress in %s, and %s did not", subject(moving), span, subject(stuck))
	if most := l.Waits()[0]; most.Call != "" && where(most.Ranks, is(ProgressMoving)) == nil {
		v = hang(v, l)
		v.Summary += "; " + progress
		return v
	}
	v.Summary = progress
	return v.blame(l, nil, "")
}
