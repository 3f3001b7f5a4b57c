//go:build linux

package gather

import (
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

func getenv(environ []string) func(string) string { return journal.Strings(environ).Get }

// reported returns what a step's tasks reported alike.
func reported(s *journal.Step) *journal.Exit {
	for _, t := range s.Tasks {
		if t.Exit != nil {
			return t.Exit
		}
	}
	return &journal.Exit{}
}

func (g *gatherer) addSteps() {
	job := g.request.Journal
	_, g.Node.UTCOffset = g.End.Local().Zone()
	for _, problem := range job.Problems {
		g.AddGap("", "%s", problem)
	}
	if job.Dropped > 0 {
		g.AddGap("", "%d later steps that succeeded were only counted", job.Dropped)
	}
	for _, s := range job.Steps {
		if s.Off {
			g.AddGap("--jobcrash", "step %s opted out", s.Step)
			continue
		}
		// In a job without a name, srun gives each step that of its command.
		if g.Job.Name == "" && (s.Step == slurm.BatchStep || len(s.Args) > 0 && !mpi.IsProxy(s.Args[0])) {
			g.Job.Name = reported(&s).JobName
		}
		restarts, _ := strconv.Atoi(reported(&s).Restarts) // unset in the first attempt
		g.Job.Restarts, g.Node.SlurmVersion = max(g.Job.Restarts, restarts), s.SlurmVersion
		g.Steps = append(g.Steps, g.convertStep(s))
	}
}

func (g *gatherer) convertStep(s journal.Step) archive.Step {
	step := archive.Step{
		ID: s.Step, Start: s.Time, Args: s.Args, Env: g.AddEnv(s.Env),
		// Slurm counts neither for the batch step.
		NodeCount: max(s.NodeCount, 1), TaskCount: max(s.TaskCount, len(s.Tasks)),
		MemoryLimit: s.MemoryLimit, OOMKills: int(s.OOMKills),
	}
	for _, l := range s.Limits {
		step.Limits = append(step.Limits, archive.Limit(l))
	}
	for _, t := range s.Tasks {
		task := archive.Task{ID: t.Task, PID: t.PID}
		if e := t.Exit; e != nil {
			task.Dir, task.Stdout, task.Stderr = string(e.Dir), string(e.Stdout), string(e.Stderr)
			task.Exit = &archive.Exit{Time: e.Time, Status: archive.Status(e.Status)}
		}
		step.Tasks = append(step.Tasks, task)
	}
	return step
}
