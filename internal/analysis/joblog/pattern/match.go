package pattern

import "strings"

// retries bounds the backtracking of one match, which keeps a scan linear.
const retries = 12

// Capture is what one field took.
type Capture struct {
	Field int
	Text  string
}

// Match is the result of the last successful match. It is reused, so that
// matching allocates nothing.
type Match struct {
	Captures []Capture
	// Start and End delimit the match. A Text field at the end is left out, since
	// another message may be spliced into it.
	Start, End int

	retries int
}

// At reports whether p matches text with its key at offset at.
func (m *Match) At(p *Pattern, text string, at int) bool {
	m.Captures, m.retries = m.Captures[:0], retries
	left, ok := m.walk(p.before, text[:at], true)
	if !ok {
		return false
	}
	right, ok := m.walk(p.after, text[at+len(p.Key):], false)
	m.Start, m.End = left, len(text)-right
	return ok
}

// Find reports whether p matches anywhere in text.
func (m *Match) Find(p *Pattern, text string) bool {
	if p.whole != nil {
		m.Captures, m.retries = m.Captures[:0], retries
		right, ok := m.walk(p.whole, text, false)
		m.Start, m.End = 0, len(text)-right
		return ok
	}
	at := strings.Index(text, p.Key)
	return at >= 0 && m.At(p, text, at)
}

// walk matches tokens from the start of s, or backwards from its end, and returns
// how much of s is left.
func (m *Match) walk(tokens []token, s string, back bool) (int, bool) {
	for i := range tokens {
		t := &tokens[i]
		var n int
		switch t.class {
		case edge:
			return 0, s == ""
		case literal:
			if n = len(t.text); n > len(s) {
				return 0, false
			}
			if taken, _ := split(s, n, back); taken != t.text {
				return 0, false
			}
		case Word, Text:
			return m.stretch(t, tokens[i+1:], s, back)
		default:
			if n = span(t.class, s, back); n == 0 && t.class != Blanks {
				return 0, false
			}
		}
		var taken string
		if taken, s = split(s, n, back); t.class < Blanks {
			m.Captures = append(m.Captures, Capture{t.field, taken})
		}
	}
	return len(s), true
}

// stretch gives t the shortest text after which the other tokens match.
func (m *Match) stretch(t *token, others []token, s string, back bool) (int, bool) {
	least, most := 0, len(s)
	if t.class == Word {
		least, most = 1, span(Word, s, back)
	}
	mark := len(m.Captures)
	for n := least; n <= most && m.retries > 0; n++ {
		if len(others) == 0 || others[0].class != literal {
			n = most
		} else {
			_, rest := split(s, n, back)
			gap := distance(rest, others[0].text, back)
			if n += gap; gap < 0 || n > most {
				break
			}
		}
		taken, rest := split(s, n, back)
		m.Captures = append(m.Captures[:mark], Capture{t.field, taken})
		if len(others) == 0 && t.class == Text {
			return len(s), true
		}
		if left, ok := m.walk(others, rest, back); ok {
			return left, true
		}
		m.retries--
	}
	return 0, false
}

func split(s string, n int, back bool) (taken, rest string) {
	if back {
		return s[len(s)-n:], s[:len(s)-n]
	}
	return s[:n], s[n:]
}

// distance returns how many bytes come before text in s, or -1.
func distance(s, text string, back bool) int {
	if !back {
		return strings.Index(s, text)
	}
	if i := strings.LastIndex(s, text); i >= 0 {
		return len(s) - len(text) - i
	}
	return -1
}

// classes holds, for each byte, a bit for each class that takes it.
var classes = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c == ' ' || c == '\t':
			table[c] = 1 << Blanks
		case '0' <= c && c <= '9':
			table[c] = 1<<Number | 1<<Name | 1<<Word
		case 'a' <= c|0x20 && c|0x20 <= 'z' || c == '.' || c == '-' || c == '_':
			table[c] = 1<<Name | 1<<Word
		default:
			table[c] = 1 << Word
		}
	}
	return table
}()

// span returns how many bytes at one end of s belong to the class.
func span(class Class, s string, back bool) int {
	bit, n := uint8(1)<<class, 0
	if back {
		for n < len(s) && classes[s[len(s)-1-n]]&bit != 0 {
			n++
		}
		if class == Number && n > 0 && n < len(s) && s[len(s)-1-n] == '-' {
			n++
		}
		return n
	}
	if class == Number && len(s) > 1 && s[0] == '-' && classes[s[1]]&bit != 0 {
		n++
	}
	for n < len(s) && classes[s[n]]&bit != 0 {
		n++
	}
	return n
}
