package joblog

import (
	"io"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog/pattern"
)

const (
	maxWriters = 256 // whose messages may be unfinished at once
	maxFolds   = 3   // lines that a wrapped message may run on for
	leadGap    = 8   // bytes of punctuation between two leads of one message
	maxFrames  = 64
	maxRepeats = 64 // of one key in a piece of a line; each match may have to read the whole piece
)

// Scan reads one file of output, or a part of one, and adds to l.Events. What was
// read before an error is kept.
func (l *Log) Scan(r io.Reader) error {
	s := &scanner{grammar: compiled(), log: l, input: len(l.plainLines), met: map[Kind]bool{}}
	err := readLines(r, s.read, s.release)
	for i := range s.open {
		s.finish(&s.open[i])
	}
	s.keepLines()
	l.read += s.line
	l.plainLines = append(l.plainLines, s.plainLines)
	l.publish()
	return err
}

// A scanner turns the lines of one input into reports.
type scanner struct {
	*grammar
	log        *Log
	input      int
	plainLines int // ordinary lines so far
	order      int
	line       int

	recent        recent
	released      int // the ordinary lines before this are copies
	kept, offered int // the ordinary lines before these went to the log, and to a format
	met           map[Kind]bool
	passed        bool // it has the key of a fallback
	took          bool // the current line holds a message

	open    [maxWriters]block // by writer
	pending int               // how many of them are in use
	sweep   int               // the line at which they are next checked for age
	folded  fold

	hits    []pattern.Hit
	match   pattern.Match
	current block
}

// A fold is the start of a message that may go on in the next line.
type fold struct {
	text        string
	label       label
	line, folds int
}

func (s *scanner) read(p *piece) {
	s.line, s.hits = p.number, s.index.Find(s.hits[:0], p.text)
	if len(s.hits) == 0 && s.pending == 0 && s.folded.text == "" {
		if isPlainLine(p.text) {
			s.remember(p)
		}
		return
	}
	line := string(p.text)
	l, body := noLabel, line
	if p.from == 0 {
		l, body = cutLabels(line)
	}
	// A launcher labels a line once, however often a progress bar returns to its start.
	if len(p.start) > 0 && l.task < 0 {
		first, _ := cutLabels(string(p.start))
		if l.task = first.task; l.rank < 0 {
			l.rank = first.rank
		}
	}
	offset := len(line) - len(body)
	if body = trimEnd(body); body == "" {
		return
	}
	continued, taken := false, 0
	if s.pending > 0 && p.from == 0 {
		// What a sequel's literals took is not read again as a message of its own.
		taken, continued = s.extend(l, body, indentation(line[:offset]), p.number)
	}
	from := max(p.from, offset+taken)
	s.hits = slices.DeleteFunc(s.hits, func(h pattern.Hit) bool { return h.At < from || h.At >= p.to })
	if len(s.hits) > maxRepeats {
		s.hits = lastRepeats(s.hits)
	}
	s.took = continued
	found, unfinished := s.messages(l, body, offset, p.number)
	if f := s.folded; f.text != "" {
		s.folded.text = ""
		if !found && f.label.rank == l.rank && f.label.task == l.task {
			s.unfold(f, body)
		}
	}
	if unfinished {
		s.folded = fold{text: body, label: l, line: p.number}
	}
	if !s.took && isPlainLine(p.text[offset:]) {
		s.remember(p)
	}
	if p.number >= s.sweep {
		s.expire(p.number)
	}
}

// lastRepeats keeps the last hits of each key.
func lastRepeats(hits []pattern.Hit) []pattern.Hit {
	left := map[int]int{}
	for _, h := range hits {
		left[h.Key]++
	}
	return slices.DeleteFunc(hits, func(h pattern.Hit) bool {
		left[h.Key]--
		return left[h.Key] >= maxRepeats
	})
}

// isPlainLine tells a program's output from empty lines and the rules of banners.
func isPlainLine(line []byte) bool {
	for _, c := range line {
		if isDigit(c) || c|0x20-'a' < 26 {
			return true
		}
	}
	return false
}

func trimEnd(s string) string {
	for s != "" && s[len(s)-1] <= ' ' {
		s = s[:len(s)-1]
	}
	return s
}

func (s *scanner) unfold(f fold, body string) {
	f.text += " " + body
	s.hits = s.index.Find(s.hits[:0], []byte(f.text))
	_, unfinished := s.messages(f.label, f.text, 0, f.line)
	if f.folds++; unfinished && f.folds < maxFolds {
		s.folded = f
	}
}

// messages reads the messages at s.hits, which count from offset bytes before
// body. It also reports whether the line holds just the start of one.
func (s *scanner) messages(l label, body string, offset, line int) (found, unfinished bool) {
	if found, unfinished = s.matchAll(l, body, offset, line, 0); !s.took && s.passed {
		found, _ = s.matchAll(l, body, offset, line, fallback)
	}
	return found, unfinished && !found
}

// matchAll tries either the formats that are fallbacks or the others.
func (s *scanner) matchAll(l label, body string, offset, line int, pass trait) (found, unfinished bool) {
	b, end := &s.current, 0
	s.passed = false
	for _, h := range s.hits {
		at, matchers := h.At-offset, s.matchers[h.Key]
		if at < end || at+len(matchers[0].pattern.Key) > len(body) {
			continue
		}
		for _, r := range matchers {
			if r.traits&fallback != pass {
				s.passed = true
				continue
			}
			if !s.match.At(r.pattern, body, at) {
				unfinished = unfinished || r.traits&wraps != 0
				continue
			}
			start := s.match.Start
			if pass == fallback {
				start, s.match.End = 0, len(body)
			}
			if b.matcher == nil || !b.is(lead) || r.traits&lead != 0 && start > end+leadGap {
				s.begin(l, body, start, line)
			}
			b.matcher, b.Kind, b.Source, b.traits, b.Signal = r, r.kind, r.source, r.traits, r.signal
			b.Message = body[start:]
			if b.is(unlabelled | secondHand) {
				b.Rank, b.Task, b.PID, b.Host = -1, -1, -1, ""
			}
			b.capture(&s.match)
			if r.earlier != nil {
				s.lookBack(b)
			}
			found, end = true, s.match.End
			break
		}
	}
	s.suspend()
	return found, unfinished
}

// begin starts a message at body[start:], and puts aside the one before it.
func (s *scanner) begin(l label, body string, start, line int) {
	b := &s.current
	if b.matcher != nil && len(b.Message) > len(body)-start && strings.HasSuffix(body, b.Message) {
		b.Message = b.Message[:len(b.Message)-(len(body)-start)]
	}
	s.suspend()
	task := l.task // the message's next lines have it too, unless it was another's
	if start > 0 {
		l = l.spliced(body[:start])
	}
	prefix := ""
	if start > maxText/2 {
		body = body[start:]
	} else {
		prefix = trimEnd(body[:start])
	}
	s.order++
	frames := b.Frames[:0]
	*b = block{}
	b.writer, b.expires, b.prefix = l.writer(), line+maxSilence, prefix
	b.writer.task = task
	b.Rank, b.Task, b.PID, b.Host, b.local, b.Frames = l.rank, l.task, l.pid, l.host, -1, frames
	b.Input, b.Line, b.Text, b.order, b.plainLines = s.input, line, body, s.order, s.plainLines
}

// suspend finishes the current message, or leaves it to wait for its other lines.
func (s *scanner) suspend() {
	b := &s.current
	if b.matcher == nil {
		return
	}
	if len(b.matcher.sequels) == 0 && b.matcher.read == nil {
		s.emit(b)
		s.took = s.took || b.Kind != ""
		return
	}
	s.took = true
	if b.is(perProcess) {
		b.writer.pid = b.PID
	}
	slot := &s.open[b.writer.slot()]
	s.finish(slot)
	frames := slot.Frames
	*slot = *b
	b.matcher, b.Frames = nil, frames
	s.pending++
}
