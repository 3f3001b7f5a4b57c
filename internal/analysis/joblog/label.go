package joblog

import "strings"

// A label is what launchers put before a line to say who wrote it.
type label struct {
	rank, task, pid int
	worker          int // torchrun's number on one node, from 1
	host            string
}

var noLabel = label{rank: -1, task: -1, pid: -1}

// cutLabels returns a line without its labels, timestamps, mail quoting and indentation.
// Open MPI's [host:pid] is noted but stays, since formats spell it out.
func cutLabels(line string) (label, string) {
	l := noLabel
	for {
		for line != "" && (line[0] == ' ' || line[0] == '\t' || line[0] == '>' || line[0] == 0) {
			line = line[1:]
		}
		rest, ok := l.cut(line)
		if !ok {
			return l, line
		}
		line = rest
	}
}

func (l *label) cut(s string) (rest string, ok bool) {
	switch {
	case s == "" || s[0] >= 'a':
		return s, false
	case isDigit(s[0]):
		digits, rest := cutDigits(s)
		if rest == ":" || strings.HasPrefix(rest, ": ") {
			l.task = rank(digits)
			return rest[1:], true
		}
	case s[0] != '[' && len(s) > 3 && s[3] > '9': // no name of a day or a month
		return s, false
	case s[0] == '[':
		if rest, ok := l.cutBracket(s[1:]); ok {
			return rest, true
		}
	}
	return cutStamp(s)
}

// cutBracket reads "3] " of Hydra, "rank3]:" and "default3]:" of PyTorch, "1,3]<stderr>:" of Open
// MPI, and "host:pid]".
func (l *label) cutBracket(s string) (rest string, ok bool) {
	end := strings.IndexByte(s[:min(len(s), 128)], ']')
	if end < 0 {
		return "", false
	}
	inside, rest := s[:end], s[end+1:]
	digits := len(inside)
	for digits > 0 && isDigit(inside[digits-1]) {
		digits--
	}
	head, n := inside[:digits], rank(inside[digits:])
	switch {
	case n < 0:
	case head == "" && (rest == "" || rest[0] == ' ' && !strings.HasPrefix(rest, ` "`)): // R prints [1] "text"
		l.rank = n
		return rest, true
	case head == "rank" && strings.HasPrefix(rest, ":"):
		l.rank = n
		return rest[1:], true
	case head == "default" && strings.HasPrefix(rest, ":"):
		l.worker = n + 1
		return rest[1:], true
	case strings.HasSuffix(head, ",") && (strings.HasPrefix(rest, "<stderr>:") || strings.HasPrefix(rest, "<stdout>:")):
		l.rank = n
		return rest[len("<stderr>:"):], true
	case strings.HasSuffix(head, ":") && strings.IndexByte(head, ':') == len(head)-1 &&
		strings.IndexByte(head, '@') < 0 && strings.IndexByte(head, ' ') < 0 && !isDigit(head[0]) && head != "proxy:" &&
		!hasSuffix(head, ".py:", ".c:", ".cc:", ".cpp:", ".cu:", ".go:"): // a logger's [file:line]
		l.host, l.pid = head[:len(head)-1], n
	}
	return "", false
}

func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

// spliced returns the label of a message that follows other text on its line.
// That text may be another rank's unfinished line, whose label l is.
func (l label) spliced(before string) label {
	// PyTorch's logger puts [E301 10:00:00 File.cpp:7] between its label and its message.
	if open := strings.LastIndexByte(before, '['); open > 0 && strings.HasSuffix(before, "] ") && strings.Contains(before[open:], ".cpp:") {
		before, l.rank = before[:open], -1
	}
	before = before[max(0, len(before)-lookBehind):]
	if open := strings.LastIndexByte(before, '['); open >= 0 {
		inner := noLabel
		if _, ok := inner.cutBracket(before[open+1:]); ok {
			l.rank, l.host, l.pid = inner.rank, "", -1
		} else if inner.pid >= 0 {
			l.host, l.pid = inner.host, inner.pid
		}
	}
	// Where srun's label follows text, its first digit cannot be told.
	if head, ok := strings.CutSuffix(before, ": "); ok && head != "" && isDigit(head[len(head)-1]) {
		l.task = -1
	}
	return l
}
