package verdict

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// commandLine returns a command as its script has it, in backquotes and cut short.
func commandLine(c *launch.Command) string {
	args := slices.Clone(c.Process.Args)
	if len(args) == 0 || args[len(args)-1] == archive.LeftOut {
		return program(c)
	} else if path.IsAbs(args[0]) {
		args[0] = path.Base(args[0])
	}
	return "`" + phrase.Shorten(shell.Quote(args...), 120) + "`"
}

// program is commandLine without the arguments.
func program(c *launch.Command) string {
	name := c.Process.Executable
	if len(c.Process.Args) > 0 {
		name, _, _ = strings.Cut(c.Process.Args[0], " ") // a program that sets its title has all of it there
	}
	if name = path.Base(name); len(c.Process.Args) > 1 {
		name += " " + archive.LeftOut
	}
	return "`" + name + "`"
}

// describeCommand tells of a failure by the command, its line in the script and its words.
// An MPI program's ranks are known by their numbers.
func describeCommand(f *witness.Fact) string {
	if f.Command == nil || ofMPI(f) && launched(f) || f.Said.Kind != "" {
		return sentence(f)
	}
	who := commandLine(f.Command) + " on " + phrase.FewOf(f.Hosts)
	if len(f.Hosts) == 0 {
		who = commandLine(f.Command) + " (" + f.Name + ")"
	} else if launched(f) && len(f.Origins) > 0 && len(f.Ranks) > 0 {
		who = commandLine(f.Command) + " (" + launch.Subject(f.Origins) + ")"
	}
	text := who + " " + end(f)
	if meaning := shell.Meaning(f.Command.Process.Executable, f.Status); meaning != "" {
		text += " (" + meaning + ")"
	}
	if f.Stack.HasSource() {
		if text += f.Stack.Location(" "); f.Command.Line > 0 {
			text += ","
		}
	}
	return text + atLine(f.Command, " of "+cmp.Or(f.Command.Script, "the script")) + quoted(message(f)) + aftermath(f)
}

// describeScript is for a script that failed by itself.
func describeScript(f *witness.Fact) string {
	return mainClause(f) + atLine(f.Command, "") + aftermath(f)
}

func atLine(c *launch.Command, of string) string {
	if c == nil || c.Line == 0 {
		return ""
	}
	return fmt.Sprintf(" at line %d%s", c.Line, of)
}

// sequel returns the failure that ended the script, if that came after the one that is the
// cause, and the words that add it to the summary.
func sequel(cause *witness.Fact, facts witness.Facts) (*witness.Fact, string) {
	if !seen(cause) || cause.Command == nil || cause.EndedScript || cause.Type != witness.Exit {
		return nil, ""
	}
	if f := lists.Find(facts, all(seen, endedScript, hasCommand)); f != nil && f.Launch != cause.Launch {
		later := *f
		later.Evidence = nil // the last words may well be the cause's
		if later.Said.Message == cause.Said.Message {
			later.Said, later.Stack = joblog.Event{}, backtrace.None
		} else if later.Said.ReportsAChild() {
			later.Said.Cause = ""
		}
		return f, "; later, " + describeCommand(&later)
	}
	return nil, ""
}

// WithoutArguments returns the summary for a report that leaves the site: it names each program, and not what it was given.
func (v Verdict) WithoutArguments() string {
	summary := v.Summary
	for _, f := range []*witness.Fact{v.Fact, v.sequel} {
		if f != nil && hasCommand(f) {
			summary = strings.ReplaceAll(summary, commandLine(f.Command), program(f.Command))
		}
	}
	return summary
}
