// Package secret finds the passwords, keys and tokens of a job and removes them
// from its evidence. A Set first learns values from the places that name them,
// and then hides them there and wherever else they appear.
package secret

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// Set is the secrets that are known so far. It is not safe for concurrent use.
type Set struct {
	names  names
	values map[string]bool
	order  []string // the values, as they were learned
	// grams has every run of gramSize bytes of every value, so that one pass finds
	// the values and also the pieces that a cut or a register leaves of them.
	grams gramSet
	// starts and ends are those of the values that are too short for a gram.
	starts, ends map[string]bool

	public      map[gram]bool
	publicNames map[string]bool
	expected    expected

	// The nodes and ranks of a job repeat most variables and arguments.
	learned  map[string]bool
	scrubbed map[string]string
}

// NewSet returns an empty set. patterns are globs for the names of further secret variables.
func NewSet(patterns []string) *Set {
	return &Set{
		names: newNames(patterns), values: map[string]bool{}, starts: map[string]bool{}, ends: map[string]bool{},
		public: map[gram]bool{}, publicNames: map[string]bool{}, learned: map[string]bool{}, scrubbed: map[string]string{},
	}
}

// Len returns how many values are known.
func (s *Set) Len() int { return len(s.order) }

// addSpelled learns a value as a text spells it, and what it may stand for.
func (s *Set) addSpelled(spelled string) {
	s.add(spelled)
	if strings.ContainsAny(spelled, `\'`) {
		s.add(unquote(spelled))
		// A shell traces the lines of a script from Windows as $'value\r'.
		s.add(strings.NewReplacer(`\r`, "\r", `\n`, "\n", `\t`, "\t", `\'`, `'`, `\\`, `\`).Replace(spelled))
	}
	// OpenSSL takes pass:value, and others user:value.
	if _, password, ok := strings.Cut(spelled, ":"); ok && len(password) >= 12 && !strings.ContainsAny(password, "/ ") {
		s.add(password)
	}
	if decoded, err := url.PathUnescape(spelled); err == nil {
		s.add(decoded)
	}
	// The end of a value that is not quoted is a guess, and a cookie has several.
	for piece := range strings.FieldsFuncSeq(spelled, func(c rune) bool { return strings.ContainsRune(" ,;&|)\\:", c) }) {
		if piece = piece[strings.IndexByte(strings.TrimRight(piece, "="), '=')+1:]; isGenerated(piece) {
			s.add(piece)
		}
	}
	// HTTP's basic authentication encodes "user:password".
	if decoded, err := base64.StdEncoding.DecodeString(spelled); err == nil && all(decoded, isPrintableByte) {
		if _, password, ok := strings.Cut(string(decoded), ":"); ok {
			s.add(password)
		}
	}
}

func unquote(spelled string) string {
	spelled = strings.NewReplacer(`'\''`, `'`, `'"'"'`, `'`).Replace(spelled)
	var plain strings.Builder
	for i := 0; i < len(spelled); i++ {
		if spelled[i] == '\\' && i+1 < len(spelled) {
			i++
		}
		plain.WriteByte(spelled[i])
	}
	return plain.String()
}

// spellings are the ways in which a value with punctuation is printed.
var spellings = []func(string) string{
	url.QueryEscape,
	strings.NewReplacer(`'`, `'\''`).Replace,          // by set -x
	strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace, // in JSON
	strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace, // by Python's repr
}

// add learns each line of a value that could not be mistaken for ordinary text.
func (s *Set) add(value string) {
	for line := range strings.Lines(strings.ReplaceAll(value, archive.Redacted, "\n")) {
		if line = strings.TrimSpace(line); s.values[line] || !isDistinctive(line) {
			continue
		}
		s.order = append(s.order, line)
		s.index(line)
		for _, spell := range spellings {
			if spelled := spell(line); spelled != line {
				s.index(spelled)
			}
		}
		clear(s.scrubbed)
	}
}

func (s *Set) index(value string) {
	s.values[value] = true
	for g := range gramsOf(value) {
		s.grams.add(g)
	}
	for n := shortestEdge; n < gramSize; n++ {
		s.starts[value[:n]], s.ends[value[len(value)-n:]] = true, true
	}
}

// markPublic says that a name, such as a library's path, is no secret. A value that is
// a part of one is hidden only where its own name precedes it, since a debugger
// finds files by these paths.
func (s *Set) markPublic(name string) {
	if s.publicNames[name] {
		return
	}
	s.publicNames[name] = true
	for g := range gramsOf(name) {
		s.public[g] = true
	}
}

func (s *Set) isPublic(text []byte) bool {
	for g := range gramsOf(text) {
		if !s.public[g] {
			return false
		}
	}
	return true
}
