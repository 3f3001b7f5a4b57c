package secret

import (
	"bytes"
	"slices"
)

// span is a range of a text.
type span struct{ start, end int }

// scanner finds the secrets that a text gives away by their names or their form.
// A NUL separates the arguments of a command, and so it does in memory.
type scanner struct {
	names names
	text  []byte
	// found takes each secret, and whether it is to be hidden everywhere or only at that place.
	found func(at span, everywhere bool)

	lineStart int
	previous  []byte // word of the line
	program   *program
}

// scan calls found for the secrets of text, in order.
func (s *Set) scan(text []byte, found func(at span, everywhere bool)) {
	var sc *scanner
	for at := 0; at < len(text); {
		hint := 0
		if len(s.names.patterns) == 0 {
			if hint = allHints().index(text[at:]); hint < 0 {
				return
			}
		}
		if sc == nil {
			sc = &scanner{names: s.names, text: text, found: found}
		}
		start := at + bytes.LastIndexByte(text[at:at+hint], '\n') + 1
		at = sc.line(start) + 1
	}
}

// line scans from start to the end of its line, which it returns.
func (s *scanner) line(start int) int {
	s.lineStart, s.previous, s.program = start, nil, nil
	at := start
	for at < len(s.text) && (s.text[at] != '\n' || s.isContinued(at)) {
		if !isNameByte(s.text[at]) {
			at = max(at+1, s.skipColours(at))
			continue
		}
		word := span{at, s.skip(at, isNameByte)}
		at, s.previous = max(word.end, s.word(word)), s.bytes(word)
	}
	return at
}

// isContinued reports whether a backslash comes before the line feed at i.
func (s *scanner) isContinued(i int) bool {
	return s.before(i) == '\\' || s.before(i) == '\r' && s.before(i-1) == '\\'
}

// word applies each rule to a word, and returns the end of the secret that it found, or 0.
func (s *scanner) word(word span) int {
	switch {
	case s.has(word.end, "://"):
		return s.userinfo(word.end + len("://"))
	case s.has(word.end, `:\/\/`): // as some JSON has it
		return s.userinfo(word.end + len(`:\/\/`))
	case bytes.HasSuffix(s.bytes(word), []byte("-----BEGIN")):
		return s.privateKey(word.end)
	}
	for _, rule := range [...]func(*scanner, span) int{(*scanner).programOption, (*scanner).token, (*scanner).named} {
		if end := rule(s, word); end > 0 {
			return end
		}
	}
	return 0
}

func isNameByte(c byte) bool { return isAlnum(c) || c == '_' || c == '-' || c == '.' }
func isQuote(c byte) bool    { return c == '"' || c == '\'' }
func isBlank(c byte) bool    { return c == ' ' || c == '\t' }

func (s *scanner) bytes(at span) []byte { return s.text[at.start:at.end] }

// at returns a byte of the text, and outside it a line's end.
func (s *scanner) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return '\n'
	}
	return s.text[i]
}

func (s *scanner) before(i int) byte { return s.at(i - 1) }

func (s *scanner) has(i int, prefix string) bool {
	return i+len(prefix) <= len(s.text) && string(s.text[i:i+len(prefix)]) == prefix
}

func (s *scanner) hasAny(i int, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return s.has(i, prefix) })
}

func (s *scanner) skip(i int, is func(byte) bool) int {
	for i < len(s.text) && is(s.text[i]) {
		i++
	}
	return i
}

// skipColours passes over the escape sequences that colour a text.
func (s *scanner) skipColours(i int) int {
	for s.has(i, "\x1b[") {
		end := s.skip(i+2, oneOf("0123456789;"))
		if s.at(end) != 'm' {
			break
		}
		i = end + 1
	}
	return i
}

// nextWord returns where the argument after the one that ends at i starts, or 0. It
// reads a shell's command, a process's arguments and a list as Python prints it.
func (s *scanner) nextWord(i int) int {
	if s.at(i) == 0 {
		return i + 1
	}
	if isQuote(s.at(i)) {
		if i++; s.at(i) == ',' && isQuote(s.at(s.skip(i+1, isBlank))) {
			return s.skip(i+1, isBlank)
		}
	}
	next := s.skip(i, isBlank)
	for s.hasAny(next, "\\\n", "\\\r\n") {
		next = s.skip(s.skip(next+1, oneOf("\r"))+1, isBlank)
	}
	if next == i || next == len(s.text) {
		return 0
	}
	return next
}
