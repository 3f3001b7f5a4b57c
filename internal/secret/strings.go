package secret

import (
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// shortestRemembered keeps the many short strings that differ from rank to rank out of the caches.
const shortestRemembered = 32

// isNew reports whether a string has yet to be learned from.
func (s *Set) isNew(text string) bool {
	if len(text) < shortestRemembered {
		return true
	}
	known := s.learned[text]
	s.learned[text] = true
	return !known
}

func (s *Set) remember(text string, scrub func() string) string {
	if len(text) < shortestRemembered {
		return scrub()
	}
	clean, ok := s.scrubbed[text]
	if !ok {
		clean = scrub()
		s.scrubbed[text] = clean
	}
	return clean
}

// rateVariable says whether a variable's whole value is hidden, and whether that is looked for elsewhere.
func (s *Set) rateVariable(name, value string) (hidden, everywhere bool) {
	r := s.names.rate([]byte(name))
	switch {
	case r == unrelated, value == "":
		return false, false
	case r == incidental:
		return isRandom(value), isRandom(value)
	case isHarmless(value, r):
		return s.names.isListed(name) || r == certain && isNumber(value) && len(value) > 2, false
	}
	return true, r == certain || r == doubtful && looksSecret(value, true) || isRandom(value)
}

// LearnEnvironment adds the secrets of NAME=value strings.
func (s *Set) LearnEnvironment(environ []string) {
	for _, v := range environ {
		if !s.isNew(v) {
			continue
		}
		name, value, _ := strings.Cut(v, "=")
		if _, everywhere := s.rateVariable(name, value); everywhere {
			s.addSpelled(value)
		}
		if len(value) >= gramSize {
			s.Learn([]byte(value))
		}
	}
}

func (s *Set) scrubVariable(v string) string {
	return s.remember(v, func() string {
		name, value, _ := strings.Cut(v, "=")
		clean := archive.Redacted
		if hidden, _ := s.rateVariable(name, value); !hidden {
			clean = s.ScrubString(value, Cut{})
		}
		if clean == value {
			return v
		}
		return name + "=" + clean
	})
}

// joinArguments puts a NUL on both sides of each.
func joinArguments(args []string) string { return "\x00" + strings.Join(args, "\x00") + "\x00" }

// LearnArguments adds the secrets of a command.
func (s *Set) LearnArguments(args []string) {
	if joined := joinArguments(args); s.isNew(joined) {
		s.Learn([]byte(joined))
	}
}

// scrubArguments never changes args, which others may share.
func (s *Set) scrubArguments(args []string) []string {
	joined := joinArguments(args)
	clean := s.remember(joined, func() string { return s.ScrubString(joined, Cut{}) })
	if clean == joined {
		return args
	}
	return strings.Split(clean[1:len(clean)-1], "\x00")
}
