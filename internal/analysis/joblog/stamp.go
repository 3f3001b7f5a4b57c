package joblog

import "strings"

// maxDate is how far into a line the clock of its timestamp may be.
const maxDate = 32

const dateNames = "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec "

// cutStamp takes off a timestamp: a clock after any common form of date, or seconds since
// 1970, perhaps in brackets. The blanks after it stay, since they may be indentation.
func cutStamp(s string) (rest string, ok bool) {
	rest, bracketed := strings.CutPrefix(s, "[")
	if seconds, after := cutDigits(rest); len(seconds) == len("1700000000") && seconds[0] == '1' && (bracketed || strings.HasPrefix(after, ".")) {
		rest = cutFraction(after)
	} else if rest, ok = cutClock(rest); !ok {
		return s, false
	}
	if bracketed {
		if rest, ok = strings.CutPrefix(rest, "]"); !ok {
			return s, false
		}
	}
	for _, separator := range []string{" - ", " | ", ": "} {
		if strings.HasPrefix(rest, separator) || rest == strings.TrimRight(separator, " ") {
			return rest[len(separator)-1:], true
		}
	}
	return rest, bracketed || rest == "" || rest[0] <= ' ' || rest[0] == '['
}

func cutClock(s string) (rest string, ok bool) {
	i := 0
	for ; i < min(len(s), maxDate) && s[i] != ':'; i++ {
		switch c := s[i]; {
		case isDigit(c), i > 0 && strings.IndexByte("-/., _", c) >= 0, c == 'T' && i > 0 && isDigit(s[i-1]):
		case c-'A' < 26 && i+3 < len(s) && s[i+3] <= '9' && s[i+1] >= 'a' && s[i+2] >= 'a' && strings.Contains(dateNames, s[i:i+3]):
			i += 2
		default:
			return s, false
		}
	}
	if i == 0 || i+6 > len(s) || s[i] != ':' || s[i+3] != ':' || !isDigit(s[i-1]) || !isDigit(s[i+2]) || !isDigit(s[i+5]) {
		return s, false
	}
	return cutZone(cutFraction(s[i+6:])), true
}

func cutFraction(s string) string {
	if len(s) > 1 && (s[0] == '.' || s[0] == ',') && isDigit(s[1]) {
		_, s = cutDigits(s[1:])
	}
	return s
}

// cutZone takes off what may follow a clock: "Z", "+01:00", or the " PM CET 2026" of date.
func cutZone(s string) string {
	if offset := strings.TrimPrefix(s, " "); len(offset) > 4 && (offset[0] == '+' || offset[0] == '-') && isDigit(offset[1]) {
		return strings.TrimLeft(offset[1:], "0123456789:")
	}
	for _, mark := range []string{"Z", " AM", " PM", " UTC", " GMT"} {
		s = strings.TrimPrefix(s, mark)
	}
	// Other zones are told from a word by the year after them.
	for _, at := range []int{0, len(" CET"), len(" CEST")} {
		if len(s) >= at+5 && s[0] == ' ' && s[at:at+3] == " 20" && (at == 0 || s[at-1] == 'T') {
			if year, rest := cutDigits(s[at+1:]); len(year) == 4 && !hasPrefix(rest, "-", "/") {
				return rest
			}
		}
	}
	return s
}

// cutLike takes off a line's start if it differs from prefix only in its numbers. A logger
// puts the same before each line of a message, whatever that is.
func cutLike(line, prefix string) (rest string, ok bool) {
	for prefix != "" {
		switch {
		case line == "":
			return "", false
		case isDigit(prefix[0]) && isDigit(line[0]):
			_, prefix = cutDigits(prefix)
			_, line = cutDigits(line)
		case prefix[0] == line[0]:
			prefix, line = prefix[1:], line[1:]
		default:
			return "", false
		}
	}
	return line, true
}

// indentation counts the blanks that text ends with, and a tab as four.
func indentation(text string) int {
	blanks := text[len(strings.TrimRight(text, " \t")):]
	return len(blanks) + 3*strings.Count(blanks, "\t")
}
