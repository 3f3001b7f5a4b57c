package secret

import (
	"math/bits"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

var (
	// These say that there is no secret, or follow an option's name in a message.
	nonValues = wordSet(`true false yes no on off none null nil unset empty auto default enabled disabled required optional
		requires expected argument option flag is was must not or and to for in with str string`)
	// These may be a password, but hiding them everywhere would hide much else.
	commonWords = wordSet(`password passw0rd changeme postgres localhost anonymous username database production development
		standard internal external unlimited infinity undefined python3 segmentation exception traceback terminated
		cancelled completed finished received function directory permission connection application checkpoint simulation`)
)

func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isUpper(c) || isLower(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }

func isPrintableByte(c byte) bool { return ' ' <= c && c <= '~' }

func all[T string | []byte](text T, is func(byte) bool) bool { return count(text, is) == len(text) }

func count[T string | []byte](text T, is func(byte) bool) (n int) {
	for i := range len(text) {
		if is(text[i]) {
			n++
		}
	}
	return n
}

func oneOf(set string) func(byte) bool {
	return func(c byte) bool { return strings.IndexByte(set, c) >= 0 }
}

// variety counts the different bytes of a text.
func variety[T string | []byte](text T) (n int) {
	var seen [4]uint64
	for i := range len(text) {
		seen[text[i]/64] |= 1 << (text[i] % 64)
	}
	for _, word := range seen {
		n += bits.OnesCount64(word)
	}
	return n
}

// changes counts the places where a digit meets a letter, or a capital follows a small letter.
func changes(value string) (n int) {
	for i := 1; i < len(value); i++ {
		if a, b := value[i-1], value[i]; isDigit(a) && isLetter(b) || isLetter(a) && isDigit(b) || isLower(a) && isUpper(b) {
			n++
		}
	}
	return n
}

// isGenerated reports whether a value looks like no word or identifier that a person would choose.
func isGenerated(value string) bool {
	if strings.Contains(value, " ") || isNumber(value) || isPath(value) {
		return false
	}
	n, digits := changes(value), count(value, isDigit)
	return len(value) >= 8 && n >= 3 && (digits > 0 || n >= 5) || len(value) >= 12 && digits >= 2 && !strings.Contains(value, ".")
}

// isRandom is stricter than isGenerated. It is for a value whose name gives little reason to hide
// it.
func isRandom(value string) bool {
	return len(value) >= 16 && changes(value) >= len(value)/5 && isGenerated(value) && !strings.Contains(value, "://")
}

// isNumber takes in decimals, versions, dates and addresses.
func isNumber(value string) bool {
	if digits, ok := strings.CutPrefix(value, "0x"); ok {
		return len(digits) <= 16 && all(digits, oneOf("0123456789abcdefABCDEF"))
	}
	isSerial := count(value, isDigit) >= 12 && !strings.ContainsAny(value, ".:") && !all(value, isDigit)
	return all(value, oneOf("0123456789.,:+-eE%")) && count(value, isLetter) <= 1 && !isSerial
}

func isPath(value string) bool {
	if strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../") || strings.HasPrefix(value, "~/") {
		return true
	}
	rest, ok := strings.CutPrefix(value, "/")
	// One key in 64 starts with a slash, as base64 has it for a digit.
	top, _, _ := strings.Cut(rest, "/")
	isKey := len(value) >= 16 && changes(value) >= len(value)/5 && (count(top, isUpper) > 0 || len(top) > 12 || len(top) < 3) &&
		all(value, func(c byte) bool { return isAlnum(c) || oneOf("/+=")(c) })
	isPassword := changes(top) >= 3 || strings.ContainsAny(top, "!#&^")
	return ok && !isKey && !isPassword
}

// isHarmless reports whether a value is no secret, whatever its name.
func isHarmless(value string, r rating) bool {
	const shortestPIN = 4
	isPIN := r == certain && len(value) >= shortestPIN && all(value, isDigit)
	isLongNumber := len(value) >= 16 && all(value, isDigit)
	return isNumber(value) && !isPIN && !isLongNumber || isPath(value) || nonValues()[strings.ToLower(value)] ||
		value == archive.Redacted || all(value, oneOf("*.|>[]{}() "))
}

// shortestPlain is the shortest word or number that can be distinctive.
const shortestPlain = 8

// isDistinctive reports whether a secret can be hidden wherever it appears without taking other text with it.
func isDistinctive(value string) bool {
	switch {
	case len(value) < gramSize, variety(value) < leastVariety, isHarmless(value, certain), commonWords()[strings.ToLower(value)]:
		return false
	case strings.HasPrefix(value, "-----"): // the frame of a PEM block
		return false
	case all(value, isDigit):
		return len(value) >= shortestPlain && variety(value) > leastVariety
	}
	return len(value) >= shortestPlain || !all(value, isLetter) || changes(value) > 1
}
