package joblog

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Says is what a Progress tells.
type Says int

// The things that PyTorch's messages tell.
const (
	TimedOut   Says = iota + 1 // the reporters gave up on Call
	Status                     // how far the reporters had come in Group
	Missing                    // Ranks did not come to Call
	Unfinished                 // Ranks began the collective and did not finish it
)

// Progress is what a message says of the collectives of PyTorch's workers. Fields that it does not give are empty.
type Progress struct {
	Says                          Says
	Group, Call, Input            string
	Sequence, Enqueued, Completed int64
	Ranks                         string // within the group, as "1, 2"
}

// Named returns Ranks as numbers, or nil if that is not a list of them.
func (p *Progress) Named() []int {
	ranks := lists.Map(strings.Split(p.Ranks, ","), func(s string) int { return rank(strings.TrimSpace(s)) })
	if slices.Contains(ranks, -1) {
		return nil
	}
	return distinct(ranks)
}

// Reporter is who printed a message, by its ranks in the world and in the group. Either may be -1.
type Reporter struct{ World, Local int }

// Chorus is all the ranks that said the same. Which rank is silent matters, so none is dropped as events are.
type Chorus struct {
	Progress
	Reporters []Reporter
	last      int // as report.plainLines, of the last one
}

const (
	maxChoruses  = 1024
	maxReporters = 1 << 20
)

// choruses are those of the latest timeout in each input.
type choruses struct {
	open            map[Progress]*Chorus
	input, lastSeen int // of the latest message, as report.Input and report.plainLines
	count, voices   int
	cut             bool
}

// join notes what r says, and reports whether r is the first to say it, and so must be kept.
func (cs *choruses) join(r *report) (first bool) {
	p := r.progress
	if r.progress = (Progress{}); p.Says == 0 || len(p.Ranks)+len(p.Group)+len(p.Call) > 16*maxText {
		return false
	}
	// Workers that were started anew may well stop at the same collective.
	if cs.open == nil || r.Input != cs.input || r.plainLines-cs.lastSeen > linesWhileDying {
		cs.open = map[Progress]*Chorus{}
	}
	cs.input, cs.lastSeen = r.Input, r.plainLines
	c := cs.open[p]
	if cs.voices++; cs.voices > maxReporters || c == nil && cs.count >= maxChoruses {
		cs.cut = true
		return false
	} else if first = c == nil; first {
		p.Group, p.Call, p.Ranks = strings.Clone(p.Group), strings.Clone(p.Call), strings.Clone(p.Ranks)
		c = &Chorus{Progress: p}
		cs.open[p], r.Chorus = c, c
		cs.count++
	}
	c.Reporters, c.last = append(c.Reporters, Reporter{r.Rank, r.local}), r.plainLines
	return first
}

// Timeout is the messages with which PyTorch's workers gave up waiting, and ended.
type Timeout struct {
	Said []Event // each has a Chorus
	Lost []Event // their errors, and those of the workers that then lost them
	// Cut means that ranks said more than a log keeps.
	Cut bool
}

// LastTimeout returns the last one in the output, or nil. ours is as for Failures.
func (l *Log) LastTimeout(ours func(*Event) bool) *Timeout {
	all, notice := l.current(ours)
	all = all.where(func(r *report) bool { return !follows(r, notice) })
	// Each input is read back from its last message, for as long as they follow each other closely.
	since := map[int]int{}
	t := &Timeout{Cut: l.choruses.cut}
	for _, r := range slices.Backward(all.where(func(r *report) bool { return r.Chorus != nil })) {
		if start, met := since[r.Input]; met && start-r.Chorus.last > linesWhileDying || r.before(notice) && !met && notice.plainLines-r.Chorus.last > linesWhileDying {
			continue
		}
		since[r.Input], t.Said = r.plainLines, append(t.Said, r.Event)
	}
	slices.Reverse(t.Said)
	// A program may catch a timeout and go on. Where tracebacks are mixed up, only the launcher shows that it did not.
	ended := false
	for _, r := range all {
		start, met := since[r.Input]
		if r.Lost && (!met || start-r.plainLines <= linesWhileDying) {
			t.Lost, ended = append(t.Lost, r.Event), ended || !r.is(survivable)
		}
		ended = ended || met && r.Kind == Exit && r.plainLines >= start && r.plainLines-start <= linesWhileDying
	}
	if !ended || !slices.ContainsFunc(t.Said, func(e Event) bool { return e.Chorus.Says != Status }) {
		return nil
	}
	return t
}

// TellsOfLostPeer reports whether what a process wrote says that it lost a peer, or gave up waiting for one.
func TellsOfLostPeer(text string) bool { return lostPeer(text) }
