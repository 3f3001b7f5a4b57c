package joblog

import (
	"slices"
	"strings"
)

// A writer tells apart the processes whose lines are interleaved.
type writer struct{ rank, task, pid, worker int }

func (l label) writer() writer { return writer{l.rank, l.task, l.pid, l.worker} }

func (w writer) slot() int { return int(uint(w.rank+w.task*3+w.pid*5+w.worker*7) % maxWriters) }

// A block is a message that may have more lines.
type block struct {
	report
	matcher *matcher // nil if the block is free
	writer  writer
	strays  int // lines of its writer since its last one
	expires int

	prefix    string // what a logger put before its first line
	section   string
	traceback traceback
}

// maxSilence is how many lines of other writers an unfinished message outlasts.
const maxSilence = 4096

// extend reports whether the line belongs to its writer's unfinished message, and how much of it that took.
func (s *scanner) extend(l label, body string, indent, line int) (taken int, continued bool) {
	w := l.writer()
	b := &s.open[w.slot()]
	if b.matcher == nil && w.rank >= 0 {
		w.rank = -1
		if b = &s.open[w.slot()]; !b.is(numbered) {
			return 0, false
		}
		_, continued = s.extend(label{rank: -1, task: l.task, pid: l.pid}, "[0] "+body, indent, line)
		if continued {
			taken = len(body)
		}
		return taken, continued
	}
	if b.matcher == nil || b.writer != w {
		return 0, false
	}
	text := body
	if rest, ok := cutLike(body, b.prefix); ok && b.prefix != "" && !b.is(unlabelled) {
		if text = strings.TrimLeft(rest, " \t"); text == "" {
			return len(body), true
		}
		indent = len(rest) - len(text)
	}
	if b.matcher.read == nil {
		taken, continued = s.sequel(b, text)
	} else if continued = b.matcher.read(b, text, indent); continued && (b.section != "" || strings.HasSuffix(text, heading+":")) {
		taken = len(text)
	}
	if continued {
		b.strays, b.expires, b.plainLines = 0, line+maxSilence, s.plainLines
		taken += len(body) - len(text)
	} else {
		b.strays++
	}
	if b.ended || b.strays > b.matcher.gap {
		s.finish(b)
	}
	return taken, continued
}

func (s *scanner) sequel(b *block, text string) (taken int, ok bool) {
	for _, q := range b.matcher.sequels {
		if q.when != nil && !q.when(&b.report) || !s.match.Find(q.pattern, text) {
			continue
		}
		if q.frame {
			b.addFrame(Frame{})
		}
		b.capture(&s.match)
		if b.latest = text; q.fix != nil {
			q.fix(&b.report)
		}
		b.ended = b.ended || q.last
		return s.match.End, true
	}
	return 0, false
}

// addFrame keeps both ends of a deep stack, as either may be the innermost.
func (r *report) addFrame(f Frame) {
	if len(r.Frames) >= maxFrames {
		r.Frames = slices.Delete(r.Frames, maxFrames/2, maxFrames*3/4)
	}
	r.Frames = append(r.Frames, f)
}

// expire gives up on writers that fell silent, so that reading is fast again.
func (s *scanner) expire(line int) {
	s.sweep = line + maxSilence
	for i := range s.open {
		if s.open[i].expires < line {
			s.finish(&s.open[i])
		}
	}
}

func (s *scanner) finish(b *block) {
	if b.matcher != nil {
		s.pending--
		s.emit(b)
	}
}

func (s *scanner) emit(b *block) {
	if b.matcher.end != nil {
		b.matcher.end(b)
	}
	if b.matcher.fix != nil {
		b.matcher.fix(&b.report)
	}
	if b.matcher = nil; b.Kind != "" {
		b.Victim = b.Victim || b.Lost || b.is(victim)
		s.log.add(&b.report)
		if s.plainLines > s.kept && !s.met[b.Kind] {
			s.met[b.Kind] = true
			s.keepLines()
		}
	}
}
