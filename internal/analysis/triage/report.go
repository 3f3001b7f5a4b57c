// Package triage draws conclusions from a job's evidence: what ended it, where,
// and what is missing. It runs when an archive is read, so a newer jobcrash
// explains old archives better.
package triage

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// Schema is the version of the JSON output. Fields are added, never renamed.
const Schema = 1

// Report is the analysis of one attempt of a job, and the JSON of show.
type Report struct {
	Schema   int       `json:"schema"`
	Job      Job       `json:"job"`
	Verdict  Verdict   `json:"verdict"`
	Ranks    []*Rank   `json:"ranks"`
	Findings []Finding `json:"findings"`
	Gaps     []Gap     `json:"gaps"`

	MPI       []Library   `json:"mpi"`
	Launchers []*Launcher `json:"launchers"`
	// SlurmMPIType is the --mpi of the launch that failed, if srun started its ranks.
	SlurmMPIType string `json:"slurm_mpi_type"`

	Evidence *jobdata.Job `json:"-"`
	Nodes    []*Node      `json:"-"`
	Launches []*Launch    `json:"-"`
	Log      *joblog.Log  `json:"-"`
}

// Job identifies the job.
type Job struct {
	ID           uint32    `json:"id"`
	Alias        string    `json:"alias,omitempty"`
	Cluster      string    `json:"cluster"`
	User         string    `json:"user"`
	UID          uint32    `json:"uid"`
	Name         string    `json:"name"`
	Nodes        string    `json:"nodes"`
	MissingNodes []string  `json:"missing_nodes"`
	Start        time.Time `json:"start"`
	End          time.Time `json:"end"`
}

// Finding is something suspicious beside the cause.
type Finding struct {
	ID       string   `json:"id"`
	Message  string   `json:"message"`
	Evidence []string `json:"evidence"`
	Advice   string   `json:"advice"` // what to try
}

// Gap is something that is missing from the evidence.
type Gap struct {
	Host    string `json:"host"`
	Message string `json:"message"`
	Setting string `json:"setting,omitempty"`
}

// Analyze draws the conclusions.
func Analyze(job *jobdata.Job) *Report {
	r := &Report{Schema: Schema, Job: describeJob(job), Findings: []Finding{}, Evidence: job}
	q := inquire(job.Parts)
	if r.Verdict = q.judge(); q.awaitsPart(r) {
		r.Verdict = q.provisional(r.Verdict)
	}
	for _, k := range r.Verdict.Origins {
		k.Role = RoleOrigin
	}
	r.Nodes, r.Launches, r.Log = q.nodes, q.launches, q.log
	r.Ranks, r.Launchers = q.listed(r.Verdict.Launch), q.launchers
	r.Gaps = append(gaps(job, r.Verdict.Provisional), unnumberedGaps(r.Ranks)...)
	r.MPI, r.SlurmMPIType = libraries(q.nodes), slurmMPIType(r.Verdict.Launch)
	for _, k := range r.Ranks {
		k.Core = slices.ContainsFunc(k.Process.Snapshots, func(s archive.Snapshot) bool { return job.Has(s.Core) })
	}
	return r
}

func describeJob(job *jobdata.Job) Job {
	first := job.Parts[0]
	j := Job{
		ID: first.Job.ID, Cluster: first.Job.Cluster, User: first.Job.User, UID: first.Job.UID,
		Nodes: first.Job.Nodes, MissingNodes: job.MissingNodes(), Start: first.Start, End: first.End,
	}
	for _, p := range job.Parts {
		j.Name, j.Alias = cmp.Or(j.Name, p.Job.Name), cmp.Or(j.Alias, p.Job.Alias)
		// A node that Slurm takes out of a job is told only its own name.
		if j.Nodes == first.Node.Name && p.Job.Nodes != p.Node.Name {
			j.Nodes = p.Job.Nodes
		}
		if p.Start.Before(j.Start) {
			j.Start = p.Start
		}
		if p.End.After(j.End) {
			j.End = p.End
		}
	}
	// The whole of a heterogeneous job goes by its leader's id.
	if job.Parts[len(job.Parts)-1].Job.ID != j.ID {
		j.Alias = ""
	}
	return j
}

// host returns the short name of the node that wrote a part.
func host(p *archive.Part) string { return slurm.ShortHost(p.Node.Name) }
