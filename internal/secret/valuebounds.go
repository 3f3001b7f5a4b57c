package secret

import (
	"bytes"
	"strings"
)

// value is where a value lies in a text, and how it was written.
type value struct {
	span
	quoted  bool // its ends are certain
	literal bool // no shell expands it
	// hasScheme means that it followed Bearer or the like.
	hasScheme bool
	// ofVariable means that its name is in capitals.
	ofVariable bool
	// ofOption means that its name is an option's, or the word token.
	ofOption bool
	// mayBeWord means that a short word at its place may belong to a sentence or to code.
	mayBeWord bool
}

func (v value) asVariable(name []byte) value {
	v.ofVariable = count(name, isLower) == 0
	v.ofOption = name[0] == '-' || bytes.EqualFold(name, []byte("token"))
	return v
}

const (
	unenclosed = -1
	// longestValue bounds the search for a closing quote.
	longestValue = 16 << 10
)

// schemes come before the secret in an Authorization header.
var schemes = wordSet("bearer basic token negotiate ntlm apikey api-key key oauth jwt ssws splunk bot")

// afterScheme returns where the secret starts if a scheme is at i, or else 0.
func (s *scanner) afterScheme(i int) int {
	const longest = len("negotiate")
	end := i
	for end < i+longest && isNameByte(s.at(end)) {
		end++
	}
	blank := end
	if s.at(end) == '\\' {
		blank++
	}
	if s.at(blank) != ' ' || !schemes()[strings.ToLower(string(s.text[i:end]))] {
		return 0
	}
	return s.skip(blank, isBlank)
}

// wholeArgument returns the enclosure of a value that starts at i.
func (s *scanner) wholeArgument(i int) int {
	if s.before(i) == 0 {
		return 0
	}
	return unenclosed
}

// valueAt reads the value that starts at i. enclosure is the byte that will end it, if that is known.
func (s *scanner) valueAt(i, enclosure int, inQuery bool) value {
	i = s.skipColours(min(i, len(s.text)))
	v := value{span: span{i, i}}
	if enclosure == unenclosed {
		if oneOf(`$bfru\`)(s.at(i)) && isQuote(s.at(i+1)) {
			i++
		}
		if s.hasAny(i, `"""`, `'''`) && !oneOf(" \n")(s.at(i+3)) {
			i += 2
		}
		if isQuote(s.at(i)) {
			if oneOf(" ,)\n")(s.at(i + 1)) {
				return v // this quote closes the string that the name is in
			}
			enclosure, v.start = int(s.at(i)), i+1
		}
	}
	if start := s.afterScheme(v.start); start > 0 {
		v.start, v.hasScheme = start, true
	}
	if enclosure != unenclosed {
		if v.end, v.quoted = s.closing(v.start, byte(enclosure), s.before(i) == '\\'); v.quoted {
			v.literal = enclosure == 0 || enclosure == '\'' && !s.has(v.start, "${")
			return v
		}
	}
	v.end = s.bareEnd(v.start, inQuery)
	return v
}

// closing finds the end of a value on its line. inString means that its quotes are escaped.
func (s *scanner) closing(start int, closer byte, inString bool) (end int, ok bool) {
	for i := start; i < min(len(s.text), start+longestValue); i++ {
		switch c := s.text[i]; {
		case closer == '\'' && s.has(i, `'\''`):
			i += len(`'\''`) - 1
		case closer == '\'' && s.has(i, `'"'"'`):
			i += len(`'"'"'`) - 1
		case c == closer, inString && c == '\\' && s.at(i+1) == closer:
			return i, true
		case c == '\\' && (closer == '"' || closer == '\'' && isAlnum(s.at(i+2))):
			i++
		case c == 0, c == '\n' && closer != 0, c == '{' && closer == '}':
			return 0, false
		}
	}
	return 0, false
}

// bareEnd finds the end of a value without quotes. A password may hold punctuation,
// so that ends one only where another setting or a space follows.
func (s *scanner) bareEnd(start int, inQuery bool) int {
	end := start
	for ; end < len(s.text); end++ {
		c := s.text[end]
		if c == '\\' && s.at(end+1) == ' ' {
			end++
			continue
		}
		if c <= ' ' || c == 0x7f || isQuote(c) && (!isAlnum(s.before(end)) || !isAlnum(s.at(end+1))) || inQuery && oneOf("&#")(c) {
			break
		}
		if oneOf(",;&")(c) && (s.at(s.skip(end+1, isNameByte)) == '=' || s.hasAny(end, ",ALL", "&&")) {
			break
		}
	}
	for end > start && oneOf(`,;:.)]}\`)(s.text[end-1]) {
		end--
	}
	return end
}
