package analysis

import (
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// Analyze draws all the conclusions.
func Analyze(data *jobdata.Job) *Report {
	r := Judge(data)
	r.Findings = finding.All(&finding.Job{Verdict: r.Verdict, Facts: r.Facts, Nodes: r.Nodes, Launches: r.Launches})
	return r
}

// Judge is Analyze without the findings, which a list of many jobs does not show.
func Judge(data *jobdata.Job) *Report {
	job := launch.NewJob(data.Parts)
	facts := witness.Ask(job, witness.ReadLog(job, archive.TextOutput))
	v := verdict.Judge(facts)
	about := describeJob(data)
	about.Running = v.Running
	if len(about.MissingNodes) > 0 || !isComponent(data.Name, about) {
		v = v.Qualify(job, facts, about.MissingNodes)
	}
	r := &Report{
		Schema: Schema, Job: about, Verdict: v, Ranks: job.Listed(v.Launch), Findings: []finding.Finding{},
		MPI: libraries(job.Nodes), Launchers: job.Launchers, SlurmMPIType: slurmMPIType(v.Launch),
		Evidence: data, Nodes: job.Nodes, Launches: job.Launches, Facts: facts,
	}
	r.Gaps = append(gaps(data, v.Provisional), unnumberedGaps(r.Ranks)...)
	for _, k := range v.Origins {
		k.Role = launch.RoleOrigin
	}
	holds := data.Has
	for _, n := range job.Nodes {
		n.Holds = holds
	}
	return r
}

// Explain is the judge with the output as its only witness.
func Explain(output *joblog.Log) verdict.Verdict {
	return verdict.Judge(witness.Ask(new(launch.Job), output))
}

// JudgeNode returns the verdict from what one node saw, with output that its part does
// not hold, and whether that alone shows that the job failed.
func JudgeNode(p *archive.Part, output ...archive.Text) (v verdict.Verdict, failed bool) {
	job := launch.NewJob([]*archive.Part{p})
	facts := witness.Ask(job, witness.ReadLog(job, archive.TextOutput, output...))
	return verdict.Judge(facts), verdict.Archives(facts)
}

// isComponent reports whether the reader asked for one component of a heterogeneous
// job, as a list does. The ranks of the others are then absent, and not late.
func isComponent(asked string, job Job) bool {
	name, isID := slurm.ParseJobName(asked)
	return strings.Contains(job.Alias, "+") && (asked == "" || isID && name.Separator != "")
}
