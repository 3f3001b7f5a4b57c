package script

import (
	"slices"
	"strconv"

	"mvdan.cc/sh/v3/syntax"
)

// newWalker notes what holds for the whole script, wherever it stands: its functions, its exits and its waits.
func newWalker(statements []*syntax.Stmt) *walker {
	w := &walker{
		Script: &Script{exits: map[int][]int{}}, functions: map[string]*syntax.Stmt{},
		walked: map[invocation][]Use{}, exiting: map[*syntax.Stmt]bool{}, fallbacks: map[string]bool{},
	}
	w.survey(statements)
	return w
}

func (w *walker) survey(statements []*syntax.Stmt) {
	// The exit in a function such as die stands for the lines that call the function.
	dies, inDie := map[string]int{}, map[*syntax.Stmt]bool{}
	syntax.Walk(&syntax.File{Stmts: statements}, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.FuncDecl:
			if n.Name != nil {
				w.functions[n.Name.Value] = n.Body
				if exit := onlyExit(n.Body); exit != nil {
					dies[n.Name.Value], inDie[exit] = exitStatus(exit), true
				}
			}
		case *syntax.Stmt:
			status, exits := dies[name(n)]
			if name(n) == "exit" && !inDie[n] {
				status, exits = exitStatus(n), true
			}
			if exits {
				w.exits[status] = append(w.exits[status], int(n.Pos().Line()))
			}
			w.waits = w.waits || name(n) == "wait" && len(n.Cmd.(*syntax.CallExpr).Args) > 1
			if chooses(n) && !w.mayExit(n) {
				for _, variable := range variables(n) {
					w.fallbacks[variable] = true
				}
			}
		}
		return true
	})
}

// onlyExit returns the exit of a function that does nothing else but say something, or nil.
func onlyExit(body *syntax.Stmt) *syntax.Stmt {
	if block, ok := body.Cmd.(*syntax.Block); ok {
		if i := slices.IndexFunc(block.Stmts, doesWork); i >= 0 && name(block.Stmts[i]) == "exit" {
			return block.Stmts[i]
		}
	}
	return nil
}

// chooses reports whether a statement does some work or not, as a test decides.
func chooses(s *syntax.Stmt) bool {
	switch c := s.Cmd.(type) {
	case *syntax.IfClause:
		return len(c.Cond) == 1 && slices.ContainsFunc(c.Then, doesWork)
	case *syntax.WhileClause:
		return true
	case *syntax.BinaryCmd:
		return (c.Op == syntax.AndStmt || c.Op == syntax.OrStmt) && isComparison(c.X) && doesWork(c.Y)
	}
	return false
}

// exitStatus returns the number that an exit names, or -1.
func exitStatus(s *syntax.Stmt) int {
	if args := s.Cmd.(*syntax.CallExpr).Args; len(args) > 1 {
		if n, err := strconv.Atoi(args[1].Lit()); err == nil {
			return n & 0xff
		}
	}
	return -1
}

// mayExit reports whether a statement holds an exit that need not be with 0.
func (w *walker) mayExit(statements ...*syntax.Stmt) bool {
	return slices.ContainsFunc(statements, func(s *syntax.Stmt) bool {
		if _, known := w.exiting[s]; !known {
			w.exiting[s] = false // until then, for a function that calls itself
			syntax.Walk(s, func(n syntax.Node) bool {
				inner, ok := n.(*syntax.Stmt)
				if ok && inner != s {
					w.exiting[s] = w.exiting[s] || w.mayExit(inner)
				}
				return !ok || inner == s
			})
			body := w.functions[name(s)]
			w.exiting[s] = w.exiting[s] || name(s) == "exit" && exitStatus(s) != 0 || body != nil && w.mayExit(body)
		}
		return w.exiting[s]
	})
}
