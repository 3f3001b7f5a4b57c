package script

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxTraps bounds how much text is parsed again.
const maxTraps = 16

// trap walks a handler. One for ERR that exits does what set -e does.
func (w *walker) trap(args []string, line int) {
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if len(args) < 2 || w.trapped || w.traps == maxTraps {
		return
	}
	// The empty lines give the handler's commands their numbers in the script.
	text := strings.Repeat("\n", line-1) + strings.ReplaceAll(args[0], wildcard, "${expanded}")
	handler, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return
	}
	w.traps++
	w.survey(handler.Stmts)
	outer := w.options
	w.trapped = true
	w.list(handler.Stmts, place{})
	w.options = outer
	if slices.ContainsFunc(args[1:], func(event string) bool { return strings.EqualFold(event, "ERR") }) && w.alwaysExits(handler.Stmts) {
		w.set([]string{"-e"})
	}
}

// alwaysExits reports whether a handler, or the function that it calls, has an exit that no test guards.
func (w *walker) alwaysExits(handler []*syntax.Stmt) bool {
	isExit := func(s *syntax.Stmt) bool { return name(s) == "exit" && exitStatus(s) != 0 }
	return slices.ContainsFunc(handler, func(s *syntax.Stmt) bool {
		if body := w.functions[name(s)]; body != nil {
			block, ok := body.Cmd.(*syntax.Block)
			return ok && slices.ContainsFunc(block.Stmts, isExit)
		}
		return isExit(s)
	})
}

// HasTrap reports whether a handler may have replaced the status that a command gave the script.
func (s *Script) HasTrap() bool { return s != nil && s.traps > 0 }
