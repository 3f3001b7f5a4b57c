//go:build linux

package gather

import (
	"cmp"
	"os"
	"slices"
	"strconv"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// isRunning reports whether the part is an interim one, of a job that goes on.
func (r *Request) isRunning() bool { return r.Interim != "" }

// describeRunning reads from the living tasks what the plugin records only when they exit.
func (d *draft) describeRunning() {
	for _, s := range d.request.Journal.Steps {
		step := slices.IndexFunc(d.Steps, func(added archive.Step) bool { return added.ID == s.Step })
		if step < 0 {
			continue
		}
		for i, t := range s.Tasks {
			task := &d.Steps[step].Tasks[i]
			if t.IsRunning() {
				task.Dir, _ = os.Readlink(procfs.Path(t.PID, "cwd")) // it may just have ended
				task.Stdout, task.Stderr = regularFile(procfs.Path(t.PID, "fd/1")), regularFile(procfs.Path(t.PID, "fd/2"))
			}
			d.Job.Dir = cmp.Or(d.Job.Dir, task.Dir)
		}
		if s.Step == slurm.BatchStep || len(s.Args) > 0 && !mpi.IsProxy(s.Args[0]) {
			d.Job.Name = cmp.Or(d.Job.Name, s.Env.Get("SLURM_JOB_NAME"))
		}
		restarts, _ := strconv.Atoi(s.Env.Get("SLURM_RESTART_COUNT")) // unset in the first attempt
		d.Job.Restarts = max(d.Job.Restarts, restarts)
	}
	// Slurm tells its name for the node only to tasks and epilogs.
	for _, p := range d.request.source.Processes {
		if name := getenv(p.Env)("SLURMD_NODENAME"); p.Task && name != "" {
			d.Node.Name = name
			break
		}
	}
}

// regularFile returns where a descriptor's link leads, or "" for a pipe or a terminal.
func regularFile(link string) string {
	if info, err := os.Stat(link); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	path, _ := os.Readlink(link) // the process may just have ended
	return path
}

// judgeRunning is analysis.JudgeNode for a job that goes on, which is in itself no failure.
func judgeRunning(p *archive.Part, output ...archive.Text) (v verdict.Verdict, failed bool) {
	job := launch.NewJob([]*archive.Part{p})
	facts := witness.Ask(job, witness.ReadLog(job, archive.TextOutput, output...))
	isExpected := expectedIfAllSucceed(p)
	facts = lists.Where(facts, func(f *witness.Fact) bool {
		if f.Type != witness.Exit || f.Command == nil || f.Command.Process == nil || f.First {
			return f.Type != witness.Running
		} else if f.Launch != nil && job.StarterOf(f.Launch) != nil && isExpected(job.StarterOf(f.Launch).Process()) {
			return false
		}
		return !isExpected(f.Command.Process)
	})
	return verdict.Judge(facts), verdict.Archives(facts)
}

// expectedIfAllSucceed tells which exits the epilog would pass over if what still runs went on to succeed,
// such as an error at a prompt. A job with an interim part is archived for good, so those must wait for its end.
func expectedIfAllSucceed(p *archive.Part) func(*archive.Process) bool {
	ended := *p
	ended.Processes = slices.Clone(p.Processes)
	for i := range ended.Processes {
		ended.Processes[i].Exit = cmp.Or(ended.Processes[i].Exit, &archive.Exit{Time: p.End})
	}
	return launch.NewNode(&ended).Expected
}
