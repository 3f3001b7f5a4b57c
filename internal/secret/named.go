package secret

import (
	"bytes"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// setters are followed by a variable's name and then its value.
var setters = wordSet("-genv --genv -env --env -setenv --setenv setenv set -gx -x -mca --mca -gmca --gmca ENV")

// longestName is beyond any variable's.
const longestName = 128

// named finds the value that follows a secret's name, and returns its end or 0.
func (s *scanner) named(word span) int {
	name, lead := s.bytes(word), s.before(word.start)
	if len(name) > longestName || lead == '$' {
		return 0
	}
	r := s.names.rate(name)
	inQuery := (lead == '?' || lead == '&' || s.has(max(word.start-len("&amp;"), 0), "&amp;")) && s.at(word.end) == '='
	if inQuery && (r == doubtful || parameters()[strings.ToUpper(string(name))]) {
		v := s.valueAt(word.end+1, unenclosed, true)
		if bytes.EqualFold(name, []byte("token")) || v.end-v.start >= 12 {
			return s.accept(v, certain)
		}
		return s.accept(v, doubtful)
	}
	if r == incidental && s.at(word.end) == '=' {
		if v := s.valueAt(word.end+1, unenclosed, inQuery).asVariable(name); v.ofVariable && isRandom(string(s.bytes(v.span))) {
			return s.accept(v, certain)
		}
	}
	if r < doubtful {
		return 0
	}
	if bytes.EqualFold(name, []byte("key")) && bytes.EqualFold(s.previous, []byte("api")) {
		r = certain
	}
	// The name may be a key in quotes, as in os.environ["NAME"] and in JSON.
	closed := word.end
	for closed < word.end+3 && (oneOf(`\"']`)(s.at(closed)) || s.at(closed) == '}' && s.has(max(word.start-len("ENV{"), 0), "ENV{")) {
		closed++
	}
	sign := s.skip(s.skipColours(s.skipSubscript(closed)), isBlank)
	switch {
	case s.hasAny(sign, "==", "::"):
		return 0
	case s.hasAny(sign, ":-", ":=") && lead == '{':
		return s.accept(s.valueAt(sign+2, '}', false).asVariable(name), r)
	case s.has(sign, "+="):
		return s.assigned(word, sign+2, r, false)
	case s.has(sign, ": str = "):
		return s.inProgram(name, sign+len(": str = "), r)
	case s.at(sign) == ',' && isQuote(lead) && s.before(word.start-1) == '(' && r == certain && count(name, isLower) == 0:
		// os.putenv("NAME", "value"), or the default of os.getenv.
		if v := s.valueAt(s.skip(sign+1, isBlank), unenclosed, false); v.quoted {
			v.mayBeWord = true
			return s.accept(v, r)
		}
		return 0
	case s.hasAny(sign, "=>", ":=", "<-"):
		return s.inProgram(name, s.skip(sign+2, isBlank), r)
	case s.at(sign) == '=' && (closed > word.end || isBlank(s.before(sign))):
		return s.inProgram(name, s.skip(sign+1, isBlank), r)
	case s.at(sign) == '=':
		return s.assigned(word, sign+1, r, inQuery)
	case s.at(sign) == ':' && lead != '/':
		return s.afterColon(word, closed > word.end, sign+1, r)
	case s.at(word.end) == '>' && lead == '<':
		return s.accept(s.valueAt(word.end+1, '<', false), r)
	}
	return s.afterSpace(word, r)
}

// skipSubscript passes over the [0] of an array's element.
func (s *scanner) skipSubscript(i int) int {
	if s.at(i) == '[' {
		if end := s.skip(i+1, isAlnum); s.at(end) == ']' {
			return end + 1
		}
	}
	return i
}

// assigned reads NAME=value, whose value starts at that place.
func (s *scanner) assigned(word span, at int, r rating, inQuery bool) int {
	// A traced command has the whole assignment in quotes, and an argument ends at its NUL.
	enclosure, lead := unenclosed, s.before(word.start)
	isCommand := len(s.previous) > 1 && len(s.previous) <= 4 && s.previous[0] == '-' && s.previous[len(s.previous)-1] == 'c'
	if !isCommand && (lead == 0 || isQuote(lead) && (s.at(s.lineStart) == '+' || string(s.previous) == "export")) {
		enclosure = int(lead)
	}
	if enclosure == unenclosed && s.at(at) == '(' && isQuote(s.at(at+1)) {
		at++ // an array
	}
	v := s.valueAt(at, enclosure, inQuery).asVariable(s.bytes(word))
	// The default in ${1:-value} is a secret too.
	if s.has(v.start, "${") {
		sign := s.skip(v.start+2, func(c byte) bool { return isAlnum(c) || c == '_' })
		if s.at(sign) == ':' {
			sign++
		}
		if oneOf("-=")(s.at(sign)) {
			v = s.valueAt(sign+1, '}', false).asVariable(s.bytes(word))
		}
	}
	if !v.quoted && !v.ofVariable && oneOf(",)([")(s.at(v.end)) && s.isExpression(v) {
		return 0
	}
	return s.accept(v, r)
}

// inProgram reads name = value, in which a value without quotes is most often code.
func (s *scanner) inProgram(name []byte, at int, r rating) int {
	v := s.valueAt(at, unenclosed, false).asVariable(name)
	if !v.quoted && s.isExpression(v) {
		return 0
	}
	v.mayBeWord = !v.quoted
	return s.accept(v, r)
}

// isExpression tells args.password and get_token() from a secret.
func (s *scanner) isExpression(v value) bool {
	text := s.bytes(v.span)
	head := text
	if i := bytes.IndexAny(text, "(["); i >= 0 {
		head = text[:i]
	}
	return all(head, func(c byte) bool { return isLetter(c) || c == '_' || c == '.' }) && changes(string(head)) < 4 &&
		(len(head) < len(text) || bytes.ContainsAny(head, "._"))
}

// afterColon reads YAML, JSON and headers. The colon of a message is followed by
// words, so there the value must look like a secret too.
func (s *scanner) afterColon(word span, quotedName bool, at int, r rating) int {
	name, start := s.bytes(word), s.skip(at, isBlank)
	if string(name) == "PASS" {
		return 0 // a test's result
	}
	v := s.valueAt(start, unenclosed, false).asVariable(name)
	text := string(s.bytes(v.span))
	rest := span{v.start, v.end}
	startsLine := s.skip(s.lineStart, oneOf(" \t-")) >= word.start
	switch {
	case v.quoted && (quotedName || start > at), v.hasScheme:
	case r == certain && isQuote(s.before(word.start)) && isQuote(s.at(v.end)) && bytes.Contains(name, []byte("-")): // a header
	case bytes.HasSuffix(bytes.ToLower(name), []byte("cookie")) && strings.Contains(text, "="):
		v.end = s.skip(v.start, func(c byte) bool { return c >= ' ' && !isQuote(c) })
	case isGenerated(text):
	case start == at && !quotedName, s.isExpression(v) && strings.ContainsAny(text, "(["):
		return 0
	case startsLine && r == certain && (isLower(name[0]) || v.ofVariable) && !isReference(text) && !isHarmless(text, r):
		rest.end = s.skip(v.start, func(c byte) bool { return c >= ' ' })
		line, _, _ := bytes.Cut(s.bytes(rest), []byte(" #"))
		v.end = v.start + len(bytes.TrimRight(line, " ,"))
		v.mayBeWord = v.end > v.start+len(text)
	case len(text) < 16 && (len(text) < gramSize || count(text, isDigit) == 0 || count(text, isLetter) == 0):
		return 0
	}
	return s.accept(v, r)
}

// afterSpace reads --name value, -genv NAME value and Bearer value, and in a
// message a value that leaves no doubt.
func (s *scanner) afterSpace(word span, r rating) int {
	name, at := s.bytes(word), s.nextWord(word.end)
	if at == 0 {
		return 0
	}
	if name[0] == '-' || setters()[string(s.previous)] {
		v := s.valueAt(at, s.wholeArgument(at), false).asVariable(name)
		text := s.bytes(v.span)
		isUsage := strings.ReplaceAll(strings.ToUpper(strings.TrimLeft(string(name), "-")), "-", "_") == string(text)
		if isUsage || s.at(v.start) == '-' && !isGenerated(string(text)) {
			return 0
		}
		v.mayBeWord = !v.quoted
		return s.accept(v, r)
	}
	isBearer := bytes.EqualFold(name, []byte("bearer"))
	if r < certain && !isBearer && !bytes.EqualFold(name, []byte("token")) || s.before(at) == 0 || s.before(word.start) == '/' {
		return 0
	}
	for _, filler := range [...]string{"is ", "is: ", "was ", "provided: "} {
		if s.has(at, filler) {
			at += len(filler)
		}
	}
	v := s.valueAt(at, unenclosed, false)
	if text := string(s.bytes(v.span)); len(text) >= 12 && isGenerated(text) && !strings.ContainsAny(text, "(:") || isBearer && len(text) >= 16 {
		return s.accept(v, certain)
	}
	return 0
}

// accept reports a value if it is a secret under a name of that rating, and returns its end or 0.
func (s *scanner) accept(v value, r rating) int {
	// What is refused is read again for the names in it, so a long value is not refused.
	const longestRefused = 512
	text := string(s.bytes(v.span))
	switch {
	case len(text) > longestRefused:
	case isHarmless(text, r), strings.HasPrefix(text, archive.Redacted), !v.literal && isReference(text):
		return 0
	case r == doubtful && !v.hasScheme && !looksSecret(text, v.ofVariable || v.ofOption && isCompound(text)):
		return 0
	}
	isWord := count(text, isDigit) == 0 && (len(text) < 12 || strings.Contains(text, " "))
	s.found(v.span, !v.mayBeWord || !isWord)
	return v.end
}

// looksSecret decides by the value where its name is doubtful. Less is asked of an environment
// variable's value than of one in a program's data.
func looksSecret(value string, ofVariable bool) bool {
	isLong := len(value) >= 12 && !strings.Contains(value, " ") && !strings.Contains(value, "://")
	return isGenerated(value) || ofVariable && isLong
}

// isCompound tells horse-battery and hunter2 from a word, an identifier and a file's name.
func isCompound(value string) bool {
	return strings.ContainsAny(value, "-0123456789") && !strings.ContainsAny(value, "./")
}

// isReference reports whether a value stands for one that a shell or a format will fill in.
func isReference(value string) bool {
	if len(value) < 2 {
		return value == "$"
	}
	switch first, last := value[0], value[len(value)-1]; first {
	case '$':
		return value[1] == '{' || value[1] == '(' || all(value[1:], func(c byte) bool { return isNameByte(c) || oneOf("/$@")(c) }) &&
			(changes(value) < 3 || count(value, isLower) == 0)
	case '`':
		return true
	case '%':
		return len(value) == 2 || value[1] == '(' || value[1] == '.'
	case '<', '{':
		return (last == '>' || last == '}' || all(value[1:], isNameByte)) && !isGenerated(value)
	}
	return false
}
