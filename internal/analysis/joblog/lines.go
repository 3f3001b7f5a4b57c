package joblog

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A line longer than a window is read in windows that overlap, so that a message
// in the middle of it is seen once, with its text before and after.
const (
	bufferSize = 128 << 10
	window     = 8 << 10
	lookBehind = 512
	lookAhead  = 1536
)

var hardSpace = []byte("\u00a0")

// A piece is a line, or a window on a long one.
type piece struct {
	text     []byte
	from, to int // the messages whose keys start here belong to this piece
	number   int
	start    []byte // the first bytes of its line, if a carriage return lies between
}

// decoded turns UTF-16 into UTF-8. Only input that starts with a byte order mark pays for the copying.
func decoded(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(r)
	if first, err := in.Peek(1); err != nil || first[0] < 0xef {
		return in, err
	}
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
}

// readLines calls visit for every line of r, without its colour codes, and release before it overwrites the lines so far.
func readLines(r io.Reader, visit func(*piece), release func()) error {
	r, err := decoded(r)
	if err == io.EOF {
		return nil
	} else if err != nil {
		return err
	}
	buffer := make([]byte, bufferSize)
	var filter terminalFilter
	p := piece{number: 1}
	for held := 0; ; {
		n, err := r.Read(buffer[held:])
		rest := buffer[:held+filter.apply(buffer[held:held+n])]
		// Mail and web pages turn some spaces into non-breaking ones.
		if bytes.Contains(rest, hardSpace) {
			rest = rest[:copy(rest, bytes.ReplaceAll(rest, hardSpace, []byte(" ")))]
		}
		returns := bytes.IndexByte(rest, '\r') >= 0
		for len(rest) > 0 {
			end := bytes.IndexByte(rest[:min(len(rest), window)], '\n')
			if end < 0 && len(rest) >= window {
				p.text, p.to = rest[:window], window-lookAhead
				visit(&p)
				rest, p.from = rest[p.to-lookBehind:], lookBehind
				continue
			}
			if end < 0 {
				if err == nil {
					break
				}
				end = len(rest)
			}
			if returns {
				p.visitParts(rest[:end], visit)
			} else if p.text, p.to = rest[:end], end; end > p.from {
				visit(&p)
			}
			rest, p.from = rest[min(end+1, len(rest)):], 0
			p.number++
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		release()
		held = copy(buffer, rest)
	}
}

// visitParts visits each part of a line that a carriage return ends. Progress
// bars write those, and grep and editors do not count them as lines.
func (p *piece) visitParts(line []byte, visit func(*piece)) {
	const maxLabels = 64
	var start []byte
	for len(line) > 0 {
		end := bytes.IndexByte(line, '\r')
		if end < 0 {
			end = len(line)
		}
		if p.text, p.to, p.start = line[:end], end, start; end > p.from {
			visit(p)
		}
		if start == nil {
			start = line[:min(end, maxLabels)]
		}
		line, p.from = line[min(end+1, len(line)):], max(p.from-end-1, 0)
	}
	p.start = nil
}

// terminalFilter removes what only a terminal should see. It is a state machine
// because a sequence may straddle two reads.
type terminalFilter struct{ state uint8 }

const (
	inText = iota
	inEscape
	inControl // ESC [, as in colours
)

const escape = 0x1b

// apply filters b in place and returns its new length.
func (f *terminalFilter) apply(b []byte) int {
	n := 0
	for i := 0; i < len(b); {
		if f.state == inText {
			run := bytes.IndexByte(b[i:], escape)
			if run < 0 {
				run = len(b) - i
			}
			if n != i {
				copy(b[n:], b[i:i+run])
			}
			if n, i = n+run, i+run; i == len(b) {
				break
			}
		}
		switch c := b[i]; {
		case c == escape:
			f.state = inEscape
		case c == '\n':
			f.state = inText
			continue
		case f.state == inEscape && c == '[':
			f.state = inControl
		case f.state == inEscape && c >= '0', c >= '@':
			f.state = inText
		}
		i++
	}
	return n
}
