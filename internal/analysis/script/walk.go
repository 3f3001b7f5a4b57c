package script

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// place is what surrounds a statement.
type place struct {
	use     Use  // if the surroundings decide it
	last    bool // nothing follows, so its status is the script's
	lenient bool // set -e does not apply here
}

// options are those of set that decide what a failure does.
type options struct {
	errexit, pipefail bool
	trapped           bool // no option of set's: the commands are those of a trap's handler
}

// A walker goes through a script in the order of its text, and through a function where it is called.
type walker struct {
	*Script
	options
	functions map[string]*syntax.Stmt
	walked    map[invocation][]Use // the uses of the commands that it takes from its arguments
	passed    []Use                // those of the function that is being walked
	exiting   map[*syntax.Stmt]bool
	waits     bool // for some command in the background, whose status it then has
	// fallbacks are the variables on which a test runs another command, and does not exit.
	fallbacks map[string]bool
}

type invocation struct {
	function string
	place
	options
}

// set takes the arguments of set, or of the shell.
func (w *walker) set(args []string) {
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") || strings.HasPrefix(arg, "--") {
			continue
		}
		named := func(option string) bool { return strings.HasSuffix(arg, "o") && i+1 < len(args) && args[i+1] == option }
		if strings.Contains(arg, "e") || named("errexit") {
			w.options.errexit = arg[0] == '-'
		}
		if named("pipefail") {
			w.pipefail = arg[0] == '-'
		}
	}
	w.Script.errexit = w.Script.errexit || w.options.errexit
}

func (w *walker) list(statements []*syntax.Stmt, outer place) {
	for i, s := range statements {
		p := outer
		if i+1 < len(statements) {
			// What decides the use of a list applies to its last statement only.
			if p.last = false; p.use != Tested {
				p.use = w.useBy(statements[i+1], outer)
			}
		}
		w.statement(s, p)
	}
}

// maybe is list for statements that need not run. What they turn on is not relied on afterwards.
func (w *walker) maybe(statements []*syntax.Stmt, p place) {
	before := w.options
	w.list(statements, p)
	w.options = options{w.options.errexit && before.errexit, w.pipefail && before.pipefail, w.trapped}
}

// useBy returns what a statement does with the status of the one before it.
func (w *walker) useBy(next *syntax.Stmt, outer place) Use {
	_, isIf := next.Cmd.(*syntax.IfClause)
	isTest := isIf || chooses(next)
	switch leaves := name(next) == "exit" || name(next) == "return"; {
	case w.options.errexit && !outer.lenient:
		return Unknown
	case leaves && len(next.Cmd.(*syntax.CallExpr).Args) == 1:
		return Saved
	case !readsStatus(next), !doesWork(next):
		return Unknown
	case !leaves && w.mayExit(next) && !namesOtherStatus(next):
		return Guarded
	case isTest && !w.mayExit(next), w.fallbacks[assigned(next)] && len(w.exits[-1]) == 0:
		return Tested
	}
	return Saved
}

// handledBy returns the place of a command on whose failure handler runs.
func (w *walker) handledBy(handler ...*syntax.Stmt) place {
	// A handler that tries something else, and exits only if that fails too, is a way to go on.
	plain := lists.Where(handler, func(s *syntax.Stmt) bool {
		_, isCall := s.Cmd.(*syntax.CallExpr)
		_, isBlock := s.Cmd.(*syntax.Block)
		return isCall || isBlock
	})
	if w.mayExit(plain...) {
		return place{use: Guarded, lenient: true}
	} else if len(handler) > 0 && doesWork(handler[0]) && readsStatus(handler[0]) {
		return place{use: Saved, lenient: true}
	}
	return place{use: Tested, lenient: true}
}

func (w *walker) statement(s *syntax.Stmt, p place) {
	if s.Background && w.waits {
		p = place{use: Saved}
	} else if s.Background {
		p = place{use: Ignored}
	} else if s.Negated && p.use == Unknown {
		p = place{use: Tested, lenient: true}
	}
	switch c := s.Cmd.(type) {
	case *syntax.CallExpr:
		w.command(c, p)
	case *syntax.BinaryCmd:
		w.binary(c, p)
	case *syntax.IfClause:
		w.branches(c, p)
	case *syntax.WhileClause:
		w.list(c.Cond, place{use: Tested, lenient: true})
		w.list(c.Do, p)
	case *syntax.ForClause:
		w.substitutions(c.Loop, place{use: Ignored})
		w.list(c.Do, p)
	case *syntax.CaseClause:
		for _, item := range c.Items {
			w.maybe(item.Stmts, p)
		}
	case *syntax.Block:
		w.list(c.Stmts, p)
	case *syntax.Subshell:
		outer := w.options
		w.list(c.Stmts, p)
		w.options = outer
	case *syntax.TimeClause:
		if c.Stmt != nil {
			w.statement(c.Stmt, p)
		}
	case *syntax.DeclClause, *syntax.TestClause, *syntax.ArithmCmd:
		w.substitutions(c, place{use: Ignored})
	}
}

func (w *walker) binary(c *syntax.BinaryCmd, p place) {
	left := p
	switch {
	case c.Op == syntax.OrStmt:
		left = w.handledBy(c.Y)
	case c.Op == syntax.AndStmt && (assigned(c.Y) != "" || slices.Contains([]string{"break", "continue", "return", "export"}, name(c.Y))):
		left = w.handledBy()
	case c.Op == syntax.AndStmt:
		left.lenient = true
	case !w.pipefail && p.use != Saved && p.use != Tested:
		left = place{use: Ignored}
	}
	w.statement(c.X, left)
	w.maybe([]*syntax.Stmt{c.Y}, p)
}

func (w *walker) branches(c *syntax.IfClause, p place) {
	for ; c != nil; c = c.Else {
		condition := w.handledBy()
		if len(c.Cond) == 1 && c.Cond[0].Negated {
			condition = w.handledBy(c.Then...)
		} else if c.Else != nil && len(c.Else.Cond) == 0 {
			condition = w.handledBy(c.Else.Then...)
		}
		w.list(c.Cond, condition)
		w.maybe(c.Then, p)
	}
}

func (w *walker) command(c *syntax.CallExpr, p place) {
	if len(c.Args) == 0 { // an assignment has the status of its substitution
		w.substitutions(c, p)
		return
	}
	w.substitutions(c, place{use: Ignored})
	words := lists.Map(c.Args, func(word *syntax.Word) string { return patternOf(word.Parts, false) })
	line := int(c.Args[0].Pos().Line())
	switch {
	case w.functions[words[0]] != nil:
		w.function(words, line, p)
		return
	case words[0] == "set":
		w.set(words[1:])
	case words[0] == "trap":
		w.trap(words[1:], line)
	}
	if p.use == Unknown {
		if p.use = Ignored; p.last || w.options.errexit && !p.lenient {
			p.use = Fatal
		}
	}
	if w.trapped && p.use != Tested {
		p.use = Trapped
	}
	if isAllArguments(c.Args[0]) {
		w.passed = append(w.passed, p.use)
	}
	w.calls = append(w.calls, call{Call{line, p.use}, words})
}

// maxShift is how many words of its own a function such as `retry 3 ./app` may take before the command.
const maxShift = 2

// function walks a function once for each way in which it is called. If it runs its
// arguments, as a function that retries does, they are a command of the caller's line.
func (w *walker) function(words []string, line int, p place) {
	again := invocation{words[0], p, w.options}
	if _, done := w.walked[again]; !done {
		outer := w.passed
		w.walked[again], w.passed = nil, nil
		w.statement(w.functions[words[0]], p)
		slices.Sort(w.passed)
		w.walked[again], w.passed = slices.Compact(w.passed), outer
	}
	for _, use := range w.walked[again] {
		for start := 1; start < min(len(words), maxShift+2); start++ {
			if !strings.Contains(words[start], wildcard) {
				w.calls = append(w.calls, call{Call{line, use}, words[start:]})
			}
		}
	}
}

// substitutions walks the $(...) within a node.
func (w *walker) substitutions(n syntax.Node, p place) {
	syntax.Walk(n, func(n syntax.Node) bool {
		inner, found := n.(*syntax.CmdSubst)
		if found {
			w.list(inner.Stmts, p)
		}
		return !found
	})
}
