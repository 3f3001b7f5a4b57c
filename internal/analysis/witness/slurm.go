package witness

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// slurmRecord has the kills for memory that a step's cgroup counted, which the recorder
// may not have seen, and the fact that the job was archived at all.
func slurmRecord(job *launch.Job) (facts Facts) {
	for _, n := range job.Nodes {
		for _, s := range n.Steps {
			if s.OOMKills > 0 {
				facts = append(facts, &Fact{
					Witness: Slurm, Type: OutOfMemory, Name: "step " + s.ID, Hosts: []string{n.Host}, MemoryLimit: s.MemoryLimit,
					Launch: job.Last(func(l *launch.Launch) bool { return l.Ranks[0].Step == s.ID }),
				})
			}
		}
	}
	if len(job.Nodes) > 0 {
		facts = append(facts, &Fact{Witness: Slurm, Type: Archived})
	}
	return facts
}

// scriptFailure returns the bad status of the script, or nil. That of a script
// which was ended from outside is a consequence.
func scriptFailure(job *launch.Job, ending *Fact) *Fact {
	status := scriptStatus(job)
	if status == 0 || ending != nil {
		return nil
	}
	f := &Fact{Witness: Slurm, Type: Exit, Name: "the script", Status: status.Code(), EndedScript: true}
	if steps := job.Nodes[0].Steps; len(steps) > 0 && steps[0].ID == archive.CommandStep {
		f.Name = "the command"
	} else if !job.HasScript() {
		f.Name = "the job" // salloc's command runs on no node
	}
	if status == slurm.OutOfMemoryStatus {
		f.Type, f.Name = OutOfMemory, "the job"
	} else if status.Signal() != 0 {
		f.Type, f.Signal = Killed, status.Signal()
	}
	return f
}

func scriptStatus(job *launch.Job) archive.Status {
	for _, n := range job.Nodes {
		if slurm.IsScriptStatus(uint32(n.Job.Status)) {
			return n.Job.Status
		}
	}
	if exit := scriptExit(job); exit != nil {
		return exit.Status
	}
	return 0
}

func scriptExit(job *launch.Job) *archive.Exit {
	for _, n := range job.Nodes {
		if tasks := n.Tasks(n.StepByID(slurm.BatchStep)); len(tasks) > 0 {
			return tasks[0].Exit
		}
	}
	return nil
}
