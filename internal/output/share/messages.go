package share

import (
	"bytes"
	"reflect"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
)

const (
	// maxMessageLines is how many lines a message may run on for, and beyond how many
	// ordinary lines between two messages no longer change a verdict.
	maxMessageLines = 256
	// maxScanned bounds the bytes read again to find where a job's messages end.
	maxScanned = 256 << 20
	// scanCost is what starting a scan costs, in bytes of scanning.
	scanCost = 16 << 10
)

// placeholder stands for a line: a verdict asks how much was printed between two messages.
const placeholder = "[left out]\n"

// messageFilter reduces output to its messages of failure.
type messageFilter struct{ scanned int }

// messages returns text with only its failure messages, and its last endSize bytes.
// An event tells only its first line, so the lines after one are dropped by halves
// for as long as the same events are read without them.
func (s *messageFilter) messages(text []byte, endSize int) []byte {
	end := text[len(text)-endSize:]
	want := events(text)
	if len(want) == 0 {
		return end
	}
	lines := slices.Collect(bytes.Lines(text[:len(text)-endSize]))
	keep := make([]bool, len(lines))
	var doubtful []int
	for i, e := range want {
		next := len(lines)
		if i+1 < len(want) {
			next = min(next, want[i+1].Line-1)
		}
		for n := e.Line - 1; n < min(next, e.Line+maxMessageLines); n++ {
			if keep[n] = true; n >= e.Line {
				doubtful = append(doubtful, n)
			}
		}
	}
	want = unnumbered(events(assemble(lines, keep, end)))
	var drop func(some []int)
	drop = func(some []int) {
		mark(keep, some, false)
		if len(some) == 0 || s.scanned > maxScanned {
			return
		}
		trial := assemble(lines, keep, end)
		if s.scanned += len(trial) + scanCost; reflect.DeepEqual(unnumbered(events(trial)), want) {
			return
		}
		if mark(keep, some, true); len(some) > 1 {
			drop(some[:len(some)/2])
			drop(some[len(some)/2:])
		}
	}
	drop(doubtful)
	return assemble(lines, keep, end)
}

func mark(keep []bool, lines []int, value bool) {
	for _, n := range lines {
		keep[n] = value
	}
}

func assemble(lines [][]byte, keep []bool, end []byte) (text []byte) {
	run := 0
	for n, line := range lines {
		if keep[n] {
			text, run = append(text, line...), 0
		} else if run++; run <= maxMessageLines && bytes.ContainsFunc(line, isAlphanumeric) {
			text = append(text, placeholder...)
		} else if run <= maxMessageLines {
			text = append(text, '\n')
		}
	}
	return append(text, end...)
}

func isAlphanumeric(c rune) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func events(text []byte) []joblog.Event {
	var log joblog.Log
	_ = log.Scan(bytes.NewReader(text)) // reading from memory cannot fail
	return log.Events
}

// unnumbered clears what dropping other lines changes.
func unnumbered(all []joblog.Event) []joblog.Event {
	for i := range all {
		all[i].Line, all[i].Count = 0, 0
	}
	return all
}
