// Package analysis draws the conclusions from a job's parts: its verdict, its findings and
// what is missing. It runs when an archive is read, so a newer jobcrash explains old
// archives better.
package analysis

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/internal/analysis/finding"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// Schema is the version of the JSON output. Fields are added, never renamed.
const Schema = 1

// Report is the analysis of one attempt of a job, and the JSON of show.
type Report struct {
	Schema   int               `json:"schema"`
	Job      Job               `json:"job"`
	Verdict  verdict.Verdict   `json:"verdict"`
	Ranks    []*launch.Rank    `json:"ranks"`
	Findings []finding.Finding `json:"findings"`
	Gaps     []Gap             `json:"gaps"`

	MPI       []Library          `json:"mpi"`
	Launchers []*launch.Launcher `json:"launchers"`
	// SlurmMPIType is the --mpi of the launch that failed, if srun started its ranks.
	SlurmMPIType string `json:"slurm_mpi_type"`

	Evidence *jobdata.Job     `json:"-"`
	Nodes    []*launch.Node   `json:"-"`
	Launches []*launch.Launch `json:"-"`
	Facts    witness.Facts    `json:"-"`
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
	// Running means that the job had not ended, and End is only when it was last looked at.
	Running bool `json:"running"`
}

// Gap is something that is missing from the evidence.
type Gap struct {
	Host    string `json:"host"`
	Message string `json:"message"`
	Setting string `json:"setting,omitempty"`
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

// Noun returns what the job's owner calls one of the processes that the verdict is
// about: "rank", "task" or "process".
func (r *Report) Noun() string {
	if l := r.Verdict.Launch; l != nil {
		return l.Noun
	}
	for _, noun := range []string{launch.NounRank, launch.NounTask} {
		if slices.ContainsFunc(r.Ranks, func(k *launch.Rank) bool { return k.Launch.Noun == noun }) {
			return noun
		}
	}
	return launch.NounProcess
}

// Awaited says whose part a provisional verdict lacks, as a clause.
func (r *Report) Awaited() string {
	switch nodes := r.Job.MissingNodes; len(nodes) {
	case 0:
		return "some of the job's ranks have not reported"
	case 1:
		return nodes[0] + " has not reported"
	default:
		return phrase.FewOf(nodes) + " have not reported"
	}
}

// Library is an MPI library that the job loaded.
type Library struct {
	Vendor    string `json:"vendor"`
	Version   string `json:"version"`
	Device    string `json:"device"`
	Configure string `json:"configure"`
	Compilers string `json:"compilers"`
	Path      string `json:"path"`
	BuildID   string `json:"build_id"`
}

func (l Library) String() string { return l.Vendor + " " + l.Version }

func libraries(nodes []*launch.Node) []Library {
	all := []Library{}
	for _, n := range nodes {
		for _, m := range n.Modules {
			if b := m.MPI; b != nil && len(all) < maxLibraries {
				if l := (Library{b.Vendor, b.Version, b.Device, b.Configure, b.Compilers, m.Path, m.BuildID}); !slices.Contains(all, l) {
					all = append(all, l)
				}
			}
		}
	}
	return all
}

const maxLibraries = 64

// slurmMPIType returns the --mpi of a launch that srun started directly, or "".
func slurmMPIType(l *launch.Launch) string {
	if l == nil || l.Direct || !launch.IsNumbered(l.Ranks[0].Step) {
		return ""
	}
	r := lists.Find(l.Ranks, (*launch.Rank).HasEnv)
	if r == nil {
		return ""
	} else if s := r.Node.StepByID(r.Step); s != nil && len(s.Args) > 0 && mpi.IsProxy(s.Args[0]) {
		return ""
	}
	return mpi.SlurmType(r.Getenv)
}
