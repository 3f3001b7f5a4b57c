package launch

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/script"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// Command is a process, with the line of a script that ran it where that is known.
type Command struct {
	Node    *Node
	Process *archive.Process
	script.Call
	// Script names the script that has the line. It is "" for the batch script.
	Script string
}

// maxDepth bounds a walk among parents and children, which a forged part may join in a ring.
const maxDepth = 64

// shellStatus returns the status that a process's end gives its shell, or 0 if it was not seen.
func shellStatus(p *archive.Process) int {
	if p.Exit == nil {
		return 0
	} else if signal := p.Exit.Status.Signal(); signal != 0 {
		return 128 + signal
	}
	return p.Exit.Status.Code()
}

// isAnswer reports whether a process only said no, as grep does.
func isAnswer(p *archive.Process) bool {
	return shell.IsAnswer(programOf(p), shellStatus(p)) || len(p.Args) > 0 && shell.IsAnswer(p.Args[0], shellStatus(p))
}

// isSubshell reports whether p is a copy of the shell that is its parent.
func (n *Node) isSubshell(p *archive.Process) bool {
	parent := n.byPID(p.Parent)
	return parent != nil && shell.Is(programOf(p)) && programOf(p) == programOf(parent) && (p.Args == nil || parent.Args == nil || slices.Equal(p.Args, parent.Args))
}

// scriptOf returns what a shell was running, and its name.
func (n *Node) scriptOf(p *archive.Process) (*script.Script, string) {
	for depth := 0; depth < maxDepth && n.isSubshell(p); depth++ {
		p = n.byPID(p.Parent)
	}
	if !shell.IsBourne(programOf(p)) {
		return nil, ""
	}
	options, operand, inline := shell.ReadArguments(n.shellArguments(p))
	text, name := []byte(operand), "the shell's command"
	if operand == "" {
		return nil, ""
	} else if !inline {
		if text, name = n.scriptText(operand), path.Base(operand); name == shell.BatchScript {
			name = ""
		}
	}
	return n.parse(operand, text, options), name
}

// parse reads each script once.
func (n *Node) parse(operand string, text []byte, options []string) *script.Script {
	key := [2]string{operand, path.Join(options...)}
	if _, read := n.scripts[key]; !read {
		if n.scripts == nil {
			n.scripts = map[[2]string]*script.Script{}
		}
		n.scripts[key] = script.Parse(text, options)
	}
	return n.scripts[key]
}

// shellArguments works out those of a task that ended before they could be read.
func (n *Node) shellArguments(p *archive.Process) []string {
	if p.Args != nil || !n.isTask(p) {
		return p.Args
	} else if args := n.StepByID(p.Step).Args; len(args) == 0 || shell.Is(args[0]) {
		return args
	}
	// The kernel has put the script's first line in front of it.
	args := n.StepByID(p.Step).Args
	first, _, _ := bytes.Cut(n.scriptText(args[0]), []byte("\n"))
	words := strings.Fields(string(first))
	if at := slices.IndexFunc(words, shell.Is); at >= 0 {
		return slices.Concat(words[at:], args)
	}
	return slices.Concat([]string{p.Executable}, args)
}

// scriptText returns the script that a shell was given by that name, or nil.
func (n *Node) scriptText(name string) []byte {
	if path.Base(name) == shell.BatchScript {
		name = ""
	}
	return lists.Find(n.Texts, func(t archive.Text) bool { return t.Kind == archive.TextScript && t.Path == name && len(t.Tail) == 0 }).Head
}

// CommandOf returns p with the line that ran it.
func (n *Node) CommandOf(p *archive.Process) *Command {
	c := &Command{Node: n, Process: p}
	if kept := p.FromScripts; kept != nil {
		c.Script, c.Call = kept.Script, script.Call{Line: kept.Line, Use: script.Use(kept.Use)}
	} else if parent := n.byPID(p.Parent); parent != nil {
		var s *script.Script
		s, c.Script = n.scriptOf(parent)
		if c.Call = s.Find(p.Args); p.Args == nil {
			c.Call = s.FindProgram(p.Executable)
		}
		if c.Call == (script.Call{}) {
			c.Call = s.FindContained(p.Args, p.Image != parent.Image)
		}
	}
	return c
}

// Trail follows the status of a process that failed down to the one that caused it, which is last.
func (n *Node) Trail(p *archive.Process) (trail []*Command) {
	for c := n.CommandOf(p); c != nil && len(trail) < maxDepth; c = n.passedOn(c.Process, 0) {
		trail = append(trail, c)
	}
	return trail
}

// prompt is how soon a shell ends after the command that ended it. A busy node may take that long to run it.
const prompt = 2 * time.Second

// passedOn returns the child whose failure ended a shell or another wrapper, or nil.
func (n *Node) passedOn(p *archive.Process, depth int) *Command {
	status := shellStatus(p)
	if status == 0 || depth == maxDepth || p.Exit.Status.Signal() != 0 || !mpi.IsWrapper(programOf(p)) && !shell.PassesStatus(programOf(p)) {
		return nil
	}
	if kept := p.FromScripts; kept != nil {
		if cause := n.byPID(kept.Cause); kept.Cause != 0 && cause != nil && cause.Exit != nil {
			return n.CommandOf(cause)
		}
		return nil
	}
	s, _ := n.scriptOf(p)
	latest := true // but for the commands that tidied up after it
	for i, child := range n.failedChildren(p.PID) {
		c, same := n.CommandOf(child), shellStatus(child) == status
		justBefore := i == 0 && p.Exit.Time.Sub(child.Exit.Time) < prompt
		if n.isSubshell(child) {
			// The script's text tells what becomes of the commands within it.
			if c = n.passedOn(child, depth+1); c == nil {
				continue
			}
		}
		// Scripts often ignore or test a small command, so it takes their text to blame one.
		likely := !shell.Is(programOf(p)) || !s.Exits(status) && (s != nil || !shell.IsUtility(programOf(c.Process)))
		switch answer := isAnswer(c.Process); {
		case c.Use == script.Fatal && (same || latest && s.HasTrap()),
			c.Use == script.Saved && same && !answer && (!s.Exits(status) || !shell.IsUtility(programOf(c.Process))),
			c.Use == script.Guarded && latest && !answer,
			(c.Use == script.Unknown || c.Use == script.SometimesTested) && same && justBefore && likely && !answer:
			return c
		}
		latest = latest && (c.Use == script.Trapped || c.Use == script.Tested || c.Use == script.Ignored)
	}
	return nil
}

// LastFailedChild returns the last of a process's children to fail, or nil.
func (n *Node) LastFailedChild(p *archive.Process) *archive.Process {
	if children := n.failedChildren(p.PID); len(children) > 0 {
		return children[0]
	}
	return nil
}

// Expected reports whether what ran a process was prepared for it to fail: a script
// that tests its status, or a program, which sees to its own children.
func (n *Node) Expected(p *archive.Process) bool {
	for depth := 0; depth < maxDepth && !n.isTask(p); depth++ {
		parent := n.byPID(p.Parent)
		if parent == nil {
			return p.Parent != 0 // a parent is kept unless it is a program that went on to succeed
		}
		if use := n.CommandOf(p).Use; use == script.Tested || parent.Exit != nil && parent.Exit.Status == 0 && n.outlived(parent, p, use) {
			return true
		}
		p = parent
	}
	return n.root() == nil && n.stepWasTested(p.Step)
}

// stepWasTested reads the batch script on a node that did not run it, which has it only while it decides
// whether to archive a job that succeeded.
func (n *Node) stepWasTested(id string) bool {
	step := n.StepByID(id)
	if step == nil {
		return false
	}
	use := n.parse(shell.BatchScript, n.scriptText(shell.BatchScript), nil).FindStep(step.Args).Use
	return isExpected(use)
}

// isExpected reports whether a script that went on to succeed must have tested the command.
func isExpected(use script.Use) bool {
	return use == script.Tested || use == script.Guarded || use == script.SometimesTested
}

// outlived reports whether a parent that succeeded had a way to go on after its child failed.
func (n *Node) outlived(parent, child *archive.Process, use script.Use) bool {
	if program := programOf(parent); !shell.Is(program) {
		return !mpi.IsWrapper(program) && !n.startsRanks(parent)
	} else if use != script.Unknown {
		return isExpected(use)
	}
	// A person at a prompt has seen the error, and a one-liner on no known line is a sourced file's probe.
	_, operand, _ := shell.ReadArguments(parent.Args)
	return parent.Args != nil && operand == "" && !slices.Contains(parent.Args, archive.LeftOut) || slices.Contains(child.Args, "-c") && !shell.Is(programOf(child))
}

// ExitLine returns the line at which a shell exited by itself, or 0 if that is not certain.
func (c *Command) ExitLine() (line int, name string) {
	if kept := c.Process.FromScripts; kept != nil {
		return kept.ExitLine, kept.OwnScript
	}
	s, name := c.Node.scriptOf(c.Process)
	return s.ExitLine(shellStatus(c.Process)), name
}

// ScriptFacts returns all that a verdict reads about p in the job's scripts, or nil.
func (n *Node) ScriptFacts(p *archive.Process) *archive.ScriptFacts {
	c := n.CommandOf(p)
	if p.Exit == nil && c.Line == 0 {
		return nil
	}
	line, own := c.ExitLine()
	facts := &archive.ScriptFacts{Script: c.Script, Line: c.Line, Use: int(c.Use), OwnScript: own, ExitLine: line}
	if cause := n.passedOn(p, 0); cause != nil {
		facts.Cause = cause.Process.PID
	}
	return facts
}

// Trail follows the bad status of the job's script or command. It is nil if that process was not recorded.
func (j *Job) Trail() []*Command {
	for _, n := range j.Nodes {
		if root := n.root(); root != nil && root.Exit != nil {
			return n.Trail(root)
		}
	}
	return nil
}
