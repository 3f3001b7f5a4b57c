package script

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wildcard stands for any text. No argument can hold this byte.
const wildcard = "\x00"

// hidden stands for a secret, as a plain word.
const hidden = "%redacted%"

// patternOf returns a word's text, with wildcard for all that the shell would expand.
func patternOf(parts []syntax.WordPart, quoted bool) (pattern string) {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
			if part.Dollar {
				text.WriteString(wildcard)
			} else {
				text.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			text.WriteString(patternOf(part.Parts, true))
		case *syntax.Lit:
			if !quoted && (strings.ContainsAny(part.Value, "*?{~") || strings.Contains(part.Value, "[") && part.Value != "[") {
				return wildcard
			}
			text.WriteString(strings.ReplaceAll(part.Value, `\`, wildcard))
		default:
			text.WriteString(wildcard)
		}
	}
	// A secret is hidden in the script and in the arguments, but not always over the same bytes.
	if strings.Contains(text.String(), hidden) {
		return wildcard
	}
	return text.String()
}

// matches reports whether words can expand to args. The program's directory does not count,
// since PATH and shims change it.
func matches(words, args []string) bool {
	var pattern strings.Builder
	for i, word := range words {
		if i == 0 {
			word = path.Base(word)
		} else if word != wildcard { // which may expand to no word at all
			pattern.WriteByte(' ')
		}
		pattern.WriteString(word)
	}
	pieces := strings.Split(pattern.String(), wildcard)
	text := strings.Join(append([]string{path.Base(args[0])}, args[1:]...), " ")
	if len(pieces) == 1 {
		return text == pieces[0]
	}
	text, found := strings.CutPrefix(text, pieces[0])
	for _, piece := range pieces[1 : len(pieces)-1] {
		if found {
			_, text, found = strings.Cut(text, piece)
		}
	}
	return found && strings.HasSuffix(text, pieces[len(pieces)-1])
}

// name returns the first word of a simple command, or "".
func name(s *syntax.Stmt) string {
	if c, ok := s.Cmd.(*syntax.CallExpr); ok && len(c.Args) > 0 {
		return c.Args[0].Lit()
	}
	return ""
}

// assigned returns the variable to which a statement only assigns, or "".
func assigned(s *syntax.Stmt) string {
	if c, ok := s.Cmd.(*syntax.CallExpr); ok && len(c.Args) == 0 && len(c.Assigns) == 1 && c.Assigns[0].Name != nil {
		return c.Assigns[0].Name.Value
	}
	return ""
}

// doesWork reports whether a statement does more than say something.
func doesWork(s *syntax.Stmt) bool { return name(s) != "echo" && name(s) != "printf" }

// opening returns the part of a statement that runs first, if that is a simple command or a test, or nil.
func opening(s *syntax.Stmt) syntax.Node {
	switch c := s.Cmd.(type) {
	case *syntax.IfClause:
		if len(c.Cond) > 0 {
			return opening(c.Cond[0])
		}
	case *syntax.WhileClause:
		if len(c.Cond) > 0 {
			return opening(c.Cond[0])
		}
	case *syntax.BinaryCmd:
		return opening(c.X)
	case *syntax.CaseClause:
		return c.Word
	case *syntax.CallExpr, *syntax.DeclClause, *syntax.TestClause, *syntax.ArithmCmd:
		return s
	}
	return nil
}

// inOpening returns what text makes of the nodes of a statement's opening, without the empty ones.
func inOpening[N syntax.Node](s *syntax.Stmt, text func(N) string) (all []string) {
	if first := opening(s); first != nil {
		syntax.Walk(first, func(n syntax.Node) bool {
			if wanted, ok := n.(N); ok && text(wanted) != "" {
				all = append(all, text(wanted))
			}
			return true
		})
	}
	return all
}

// variables returns those that a statement starts by reading.
func variables(s *syntax.Stmt) []string {
	return inOpening(s, func(p *syntax.ParamExp) string {
		if p.Param == nil {
			return ""
		}
		return p.Param.Value
	})
}

// readsStatus reports whether a statement starts by looking at the last command's status.
func readsStatus(s *syntax.Stmt) bool {
	return slices.ContainsFunc(variables(s), func(name string) bool { return name == "?" || name == "PIPESTATUS" })
}

// namesOtherStatus reports whether a statement compares with a number other than 0, and so lets some failures pass.
func namesOtherStatus(s *syntax.Stmt) bool {
	return slices.ContainsFunc(inOpening(s, func(l *syntax.Lit) string { return l.Value }), func(word string) bool {
		n, err := strconv.Atoi(word)
		return err == nil && n != 0
	})
}

// isComparison reports whether a statement is a test of the shell's own.
func isComparison(s *syntax.Stmt) bool {
	switch s.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd:
		return true
	}
	return name(s) == "[" || name(s) == "test"
}

// isAllArguments reports whether a word is "$@" or the like.
func isAllArguments(word *syntax.Word) bool {
	parts := word.Parts
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok && len(quoted.Parts) > 0 {
		parts = quoted.Parts
	}
	p, ok := parts[0].(*syntax.ParamExp)
	return ok && p.Param != nil && (p.Param.Value == "@" || p.Param.Value == "*")
}
