// Package pattern finds many line templates at once in a stream of text. It
// exists because package regexp reads a few megabytes a second where a job's
// output needs hundreds.
package pattern

import (
	"slices"
	"strings"
)

// Class is the set of strings that a field takes.
type Class uint8

// The classes. Word and Text end at the nearest literal that lets the rest match;
// the others take all they can.
const (
	Number Class = iota // digits, perhaps after a minus sign
	Name                // letters, digits, '.', '-' and '_'
	Blanks              // none or more
	Word                // anything but blanks
	Text                // anything, or nothing
	literal
	edge
)

// Field is a hole in a template.
type Field struct {
	Name  string
	Class Class
}

type token struct {
	class Class
	text  string
	field int
}

// Pattern is a template without alternatives. It is matched outwards from its
// key, so a message is found wherever in a line another rank's text pushed it.
type Pattern struct {
	Key           string  // its longest literal
	before, after []token // each leads away from the key
	whole         []token // all of it, if it is tied to the start
}

// Compile returns a Pattern for each choice among the template's alternatives.
// In a template "{name}" is one of fields, "{a|b|}" is a choice of literals, and
// "^" and "$" at its ends tie it to the ends of the text. Templates are
// constants, so a bad one panics.
func Compile(template string, fields []Field) []*Pattern {
	var tokens []token
	rest, tied := strings.CutPrefix(template, "^")
	if tied {
		tokens = append(tokens, token{class: edge})
	}
	rest, closed := strings.CutSuffix(rest, "$")
	for rest != "" {
		text, hole, found := strings.Cut(rest, "{")
		if text != "" {
			tokens = append(tokens, token{class: literal, text: text})
		}
		if !found {
			break
		}
		hole, rest, _ = strings.Cut(hole, "}")
		if strings.Contains(hole, "|") {
			var all []*Pattern
			for choice := range strings.SplitSeq(hole, "|") {
				all = append(all, Compile(strings.Replace(template, "{"+hole+"}", choice, 1), fields)...)
			}
			return all
		}
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == hole })
		if i < 0 {
			panic("pattern: no field " + hole + " for " + template)
		}
		tokens = append(tokens, token{class: fields[i].Class, field: i})
	}
	if closed {
		tokens = append(tokens, token{class: edge})
	}
	return []*Pattern{assemble(tokens, tied)}
}

func assemble(tokens []token, tied bool) *Pattern {
	key := 0
	for i, t := range tokens {
		if len(t.text) > len(tokens[key].text) {
			key = i
		}
	}
	p := &Pattern{Key: tokens[key].text, before: slices.Clone(tokens[:key]), after: tokens[key+1:]}
	slices.Reverse(p.before)
	if tied {
		p.whole = tokens[1:]
	}
	return p
}
