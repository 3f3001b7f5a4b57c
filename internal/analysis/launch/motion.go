package launch

import (
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

// The values of Entry.Progress.
const (
	ProgressStuck   = "stuck"
	ProgressMoving  = "moving"
	ProgressStopped = "stopped"
)

// Motion is what is known of a process's progress when it was last seen.
type Motion struct {
	seen, stillSince instant
	// Moving and Stopped are as in archive.Snapshot.
	Moving, Stopped bool
	// Recorded means that the recorder saw it, at a time that its node chose alone.
	Recorded bool
}

// An instant is a time as precise as an archive has it, in a third of the room. It counts from the zero time.
type instant int64

const zeroTime = -62135596800e6 // in Unix microseconds

func instantOf(t time.Time) instant { return instant(t.UnixMicro() - zeroTime) }
func (i instant) time() time.Time   { return time.UnixMicro(int64(i) + zeroTime).UTC() }

// Seen returns when the process was last seen.
func (m *Motion) Seen() time.Time { return m.seen.time() }

// StillSince is as in archive.Snapshot.
func (m *Motion) StillSince() time.Time { return m.stillSince.time() }

// IsStill reports whether the process is known not to have moved for a while.
func (m *Motion) IsStill() bool { return m.stillSince != 0 }

// Still returns for how long, or 0.
func (m *Motion) Still() time.Duration {
	if !m.IsStill() {
		return 0
	}
	return max(0, m.Seen().Sub(m.StillSince()))
}

func (m *Motion) progress() string {
	switch {
	case m.Stopped:
		return ProgressStopped
	case m.Moving:
		return ProgressMoving
	case m.IsStill():
		return ProgressStuck
	}
	return ""
}

func (n *Node) motionOf(p *archive.Process) Motion {
	last := lastSnapshot(p)
	if last == nil {
		return Motion{}
	}
	m := Motion{seen: instantOf(last.Time), Moving: last.Moving, Stopped: last.Stopped, Recorded: last.Source == archive.SourceRecorder}
	if !m.Moving {
		m.stillSince = instantOf(last.StillSince)
	}
	if last.State != 0 && m.progress() == "" {
		n.compareLooks(p, &m)
	}
	return m
}

// compareLooks tells the motion in an archive from before it was stored.
func (n *Node) compareLooks(p *archive.Process, m *Motion) {
	var looks []*archive.Snapshot
	for i := range p.Snapshots {
		if s := &p.Snapshots[i]; s.Live && len(s.Threads) > 0 {
			looks = append(looks, s)
		}
	}
	if len(looks) < 2 {
		return
	}
	// An interpreter keeps much of its state on the heap, so its line counts too.
	line := func(s *archive.Snapshot) string {
		if stack := n.Stack(s.Threads[0]); stack.PythonCaller() >= 0 {
			return stack.Frames[stack.PythonCaller()].Place()
		}
		return ""
	}
	for _, s := range looks[1:] {
		m.Moving = m.Moving || s.State != looks[0].State || line(s) != line(looks[0])
	}
	if !m.Moving {
		m.stillSince = instantOf(looks[0].Time)
	}
}
