package witness

import (
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/script"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// commands tells what the job's script made of each process that failed.
type commands struct {
	job    *launch.Job
	output *joblog.Log
	script *Fact                     // its bad status, or nil
	blamed map[*launch.Launcher]bool // those whose ranks account for their status
	cause  *launch.Command           // where that status came from, or nil if the script was not recorded

	unquoted Facts // those that lack a message
	harmless Facts // the bystanders
}

func newCommands(job *launch.Job, output *joblog.Log, script *Fact) *commands {
	c := &commands{job: job, output: output, script: script, blamed: map[*launch.Launcher]bool{}}
	if trail := job.Trail(); script != nil && trail != nil {
		c.cause = trail[len(trail)-1]
	}
	return c
}

// judge completes the fact that some ranks of a launch were killed, or exited with an error.
func (c *commands) judge(f *Fact) {
	r := f.Origins[0]
	f.Command = r.Node.CommandOf(r.Process)
	starter := c.job.StarterOf(r.Launch)
	switch {
	case c.script == nil:
	case c.cause == nil, !r.Launch.Direct && starter == nil && c.job.IsLauncher(c.cause.Process):
		f.EndedScript = gaveStatus(r, c.script)
	case starter != nil && c.cause.Process == starter.Process:
		// A launcher ends with the status of one of its ranks, or with 1.
		f.EndedScript = gaveStatus(r, &Fact{Status: starter.Code}) || r.How == launch.Exited && !mpi.IsSrun(starter.Path)
	default:
		f.EndedScript = slices.ContainsFunc(f.Origins, func(r *launch.Rank) bool { return r.Process == c.cause.Process })
	}
	if c.blamed[starter] = true; starter != nil && f.Command.Line == 0 {
		by := starter.Node.CommandOf(starter.Process)
		f.Command.Call, f.Command.Script = by.Call, by.Script
	}
	answer := r.How == launch.Exited && shell.IsAnswer(r.Program, r.Code)
	f.Bystander = !f.EndedScript && (answer || f.Said.Name == "BrokenPipeError" || r.Node.Expected(r.Process) || starter != nil && starter.Node.Expected(starter.Process))
	f.FailedStep = r.How == launch.Exited && r.Code < 128 && r.FailedItsTask()
	if r.How == launch.Exited && !answer {
		c.addWords(f, r.Program)
	}
}

// addWords gives a fact that has no message the program's own line, or else the output's last words.
func (c *commands) addWords(f *Fact, program string) {
	if f.Said.Message == "" && program != "" {
		if e := c.output.SaidBy(path.Base(program)); e != nil {
			f.Said, f.Evidence = joblog.Event{Message: e.Text, Input: e.Input, Line: e.Line}, append(f.Evidence, *e)
		}
	}
	if f.Command != nil && (f.Bystander || !f.EndedScript && !f.FailedStep && f.Command.Use == script.Ignored) {
		c.harmless = append(c.harmless, f)
	} else if f.Said.Message == "" {
		c.unquoted = append(c.unquoted, f)
	}
}

// said reports whether the process of a fact wrote a line.
func said(f *Fact, e joblog.Event) bool {
	return f.Said.Message != "" && f.Said.Input == e.Input && f.Said.Line == e.Line || strings.Contains(f.Command.Process.Errors, e.Text+"\n")
}

// quoteLastWords completes the facts that have no message. What a bystander said explains none of them.
func (c *commands) quoteLastWords() {
	if c.unquoted == nil {
		return
	}
	isHarmless := func(e joblog.Event) bool {
		return slices.ContainsFunc(c.harmless, func(f *Fact) bool { return said(f, e) })
	}
	words := c.output.LastWords()
	if words != nil && isHarmless(words[0]) {
		words = slices.DeleteFunc(c.output.LastLine(), isHarmless)
	}
	for i := range words {
		words[i].LastWords = true
	}
	for _, f := range c.unquoted {
		// The last lines are those of the script's later commands, unless they tell of an error.
		if f.EndedScript || len(words) > 0 && words[0].LooksLikeError() {
			f.Evidence = append(f.Evidence, words...)
		} else if own := strings.TrimSpace(f.Command.Process.Errors); own != "" {
			f.Said.Message = own[strings.LastIndexByte(own, '\n')+1:]
		}
	}
}

// markHarmless finds the errors in the output that the job outlived. After one of the shell's, such as a
// command that was not found, the script succeeded or failed in a program that did run. After any other, no program failed.
func (c *commands) markHarmless(printed Facts, ended bool) {
	ranProgram := c.cause != nil && !shell.Is(c.cause.Process.Executable) && !c.job.IsLauncher(c.cause.Process)
	for _, f := range printed {
		if f.Said.Source == "shell" {
			f.Bystander = f.Said.Kind != joblog.Signal && (ranProgram || c.script == nil && !ended && c.job.Trail() != nil)
		} else {
			// It is still quoted as last words, if it is near the end.
			f.Bystander = c.cause != nil && (f.Said.Kind == joblog.Complaint || f.Type == Exit && !c.anyFailed(f.Said.Source))
		}
	}
}

// anyFailed reports whether a process failed that can have printed the messages of a source.
func (c *commands) anyFailed(source string) bool {
	return c.job.IsLauncher(c.cause.Process) || slices.ContainsFunc(c.job.Launches, func(l *launch.Launch) bool {
		return slices.ContainsFunc(l.Ranks, func(r *launch.Rank) bool { return r.Role != launch.RoleFinished && mayPrint(r, source) })
	})
}

// others returns the failures that are no rank's: of a launcher that the script ran, and of a
// script that it called. It also completes the fact of the script's own status.
func (c *commands) others() (facts Facts) {
	for _, l := range c.job.Launchers {
		endedScript := c.cause != nil && c.cause.Process == l.Process
		failedStep := mpi.IsSrun(l.Path) && l.How == launch.Exited && l.Code != 0 && l.Code < 128 &&
			!slices.ContainsFunc(l.Command, func(arg string) bool { return shell.IsAnswer(arg, l.Code) }) && !l.Node.Expected(l.Process)
		if l.How == launch.Exited && !c.blamed[l] && (endedScript || failedStep) {
			f := &Fact{Type: Exit, Hosts: []string{l.Host}, Status: l.Code, Command: l.Node.CommandOf(l.Process), EndedScript: endedScript, FailedStep: failedStep}
			if task := lists.Find(c.output.Events, func(e joblog.Event) bool { return e.Kind == joblog.Exit && e.Code == l.Code }); task.Host != "" {
				f.Hosts = joblog.Hosts([]joblog.Event{task})
			}
			// srun may have refused to start the step.
			for _, e := range c.output.Events {
				if e.Source == "slurm" && e.Kind == joblog.Complaint && mpi.IsSrun(l.Path) {
					f.Said, f.Evidence = joblog.Event{Message: e.Text}, []joblog.Event{e}
				}
			}
			c.addWords(f, l.Path)
			facts = append(facts, f)
		}
	}
	defer c.quoteLastWords()
	if c.script == nil {
		return facts
	}
	if c.addWords(c.script, ""); c.cause != nil && shell.Is(c.cause.Process.Executable) && c.script.Type == Exit {
		line, name := c.cause.ExitLine()
		if c.script.Command = (&launch.Command{Call: script.Call{Line: line}, Script: name}); name != "" && c.cause.Process.Parent != 0 {
			status := c.cause.Process.Exit.Status
			if c.script.Name, c.script.Status, c.script.Signal = name, status.Code(), status.Signal(); status.Signal() != 0 {
				c.script.Type = Killed
			}
		}
	}
	return facts
}

// dropExitFrames leaves no stack to a process that shows only its way out. That is
// all there is of an interpreter or a system's command that has exited.
func dropExitFrames(job *launch.Job) {
	for _, l := range job.Launches {
		for _, r := range l.Ranks {
			if r.How == launch.Exited && !l.MPI {
				r.Stack = r.Stack.BeforeExit(backtrace.IsPackaged(r.Program))
				r.Frames, r.Truncated = r.Stack.Frames, r.Stack.Truncated
			}
		}
	}
}
