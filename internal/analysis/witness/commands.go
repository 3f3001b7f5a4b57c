package witness

import (
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/script"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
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
	f.Command = r.Node.CommandOf(r.Process())
	starter := c.job.StarterOf(r.Launch)
	switch {
	case c.script == nil:
	case c.cause == nil, !r.Launch.Direct && starter == nil && c.job.IsLauncher(c.cause.Process):
		f.EndedScript = gaveStatus(r, c.script)
	case starter != nil && starter.Is(c.cause.Process):
		// A launcher ends with the status of one of its ranks, or with 1.
		f.EndedScript = gaveStatus(r, &Fact{Status: starter.Code}) || r.How == launch.Exited && !mpi.IsSrun(starter.Path)
	default:
		f.EndedScript = slices.ContainsFunc(f.Origins, func(r *launch.Rank) bool { return r.Is(c.cause.Process) })
	}
	if c.blamed[starter] = true; starter != nil && f.Command.Line == 0 {
		by := starter.Node.CommandOf(starter.Process())
		f.Command.Call, f.Command.Script = by.Call, by.Script
	}
	answer := r.How == launch.Exited && shell.IsAnswer(r.Program, r.Code)
	f.Bystander = !f.EndedScript && (answer || f.Said.Name == "BrokenPipeError" || r.Node.Expected(r.Process()) || starter != nil && starter.Node.Expected(starter.Process()))
	f.FailedStep = r.How == launch.Exited && r.Code < 128 && r.FailedItsTask()
	if r.How == launch.Exited && !answer {
		c.addWords(f, r.Program)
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

// launchers returns the failures of the launchers that the script ran, where no rank accounts for them.
func (c *commands) launchers() (facts Facts) {
	for _, l := range c.job.Launchers {
		endedScript := c.cause != nil && l.Is(c.cause.Process)
		failedStep := mpi.IsSrun(l.Path) && l.How == launch.Exited && l.Code != 0 && l.Code < 128 &&
			!slices.ContainsFunc(l.Command, func(arg string) bool { return shell.IsAnswer(arg, l.Code) }) && !l.Node.Expected(l.Process())
		if l.How == launch.Exited && !c.blamed[l] && (endedScript || failedStep) {
			f := &Fact{Type: Exit, Hosts: []string{l.Host}, Status: l.Code, Command: l.Node.CommandOf(l.Process()), EndedScript: endedScript, FailedStep: failedStep}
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
	return facts
}

// locateScript completes the fact of the script's status with the shell that failed by itself, and its line.
func (c *commands) locateScript() {
	if c.script == nil {
		return
	}
	// Only the shell's report names a command that was killed before its arguments could be read.
	for _, e := range c.output.Events {
		if e.Source == "shell" && e.Kind == joblog.Signal && 128+e.Signal == c.script.Status && e.Name != "" {
			c.script.Said = joblog.Event{Message: fmt.Sprintf("`%.80s` was killed by %s", squeeze(e.Name), signals.Name(e.Signal))}
			c.script.Evidence = []joblog.Event{e}
		}
	}
	if c.addWords(c.script, ""); c.cause == nil || !shell.Is(c.cause.Process.Executable) || c.script.Type != Exit {
		return
	}
	line, name := c.cause.ExitLine()
	if c.script.Command = (&launch.Command{Call: script.Call{Line: line}, Script: name}); name != "" && c.cause.Process.Parent != 0 {
		status := c.cause.Process.Exit.Status
		if c.script.Name, c.script.Status, c.script.Signal = name, status.Code(), status.Signal(); status.Signal() != 0 {
			c.script.Type, c.script.Said = Killed, joblog.Event{}
		}
	}
}
