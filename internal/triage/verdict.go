package triage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/evidence"
	"github.com/jobcrash/jobcrash/internal/mpi"
	"github.com/jobcrash/jobcrash/internal/signals"
	"github.com/jobcrash/jobcrash/internal/slurm"
)

// The roles of a Rank.
const (
	RoleOrigin   = "origin"
	RoleVictim   = "victim"
	RoleFinished = "finished"
)

// Rank is the process that did a rank's work.
type Rank struct {
	Step   string  `json:"step"`
	Rank   int     `json:"rank"` // -1 if its environment names none
	Host   string  `json:"host"`
	PID    int     `json:"pid"`
	Role   string  `json:"role"`
	Core   bool    `json:"core"`
	Frames []Frame `json:"frames"`

	Part    *archive.Part    `json:"-"`
	Process *archive.Process `json:"-"`
	signal  archive.Signal
}

func ranks(job *evidence.Job) []*Rank {
	all := []*Rank{}
	for _, p := range job.Parts {
		known := map[int]bool{}
		for i := range p.Processes {
			known[p.Processes[i].PID] = true
			all = append(all, newRank(job, p, &p.Processes[i]))
		}
		// A task that left no core is still known by its status.
		for _, s := range p.Steps {
			if s.ID == slurm.BatchStep || len(s.Args) == 0 || mpi.IsProxy(s.Args[0]) {
				continue
			}
			for _, t := range s.Tasks {
				if !known[t.PID] {
					all = append(all, newRank(job, p, &archive.Process{
						PID: t.PID, Step: s.ID, Args: s.Args, Exit: t.Exit, Modules: archive.None,
						Rank: &archive.Rank{Number: t.ID, Size: s.TaskCount},
					}))
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	return all
}

func newRank(job *evidence.Job, p *archive.Part, proc *archive.Process) *Rank {
	r := &Rank{Step: proc.Step, Rank: -1, Host: host(p), PID: proc.PID, Role: RoleVictim, Frames: []Frame{}, Part: p, Process: proc}
	if proc.Rank != nil {
		r.Rank = proc.Rank.Number
	}
	if proc.Exit != nil {
		if r.signal.Number = proc.Exit.Status.Signal(); proc.Exit.Status == 0 {
			r.Role = RoleFinished
		}
	}
	for _, s := range proc.Snapshots {
		r.Core = r.Core || job.Has(s.Core)
		if len(s.Threads) > 0 {
			r.Frames = Frames(p, s.Threads[0].Stack)[s.FaultFrame:]
		}
		r.signal = *cmp.Or(s.Fault, s.Signal, &r.signal)
	}
	return r
}

func judge(job *evidence.Job, all []*Rank) Verdict {
	v := Verdict{Kind: KindUnknown, Ranks: []int{}, Hosts: []string{}, Summary: "the evidence does not show what ended the job"}
	var first *Rank
	for _, r := range all {
		if signals.IsFault(r.signal.Number) {
			r.Role, first = RoleOrigin, cmp.Or(first, r)
			if r.Rank >= 0 {
				v.Ranks = append(v.Ranks, r.Rank)
			}
			v.Hosts = append(v.Hosts, r.Host)
		}
	}
	slices.Sort(v.Hosts)
	v.Ranks, v.Hosts = slices.Compact(v.Ranks), slices.Compact(v.Hosts)
	var where string
	if status := job.Parts[0].Job.Status; first != nil {
		v.Kind, v.Signal = KindSignal, signals.Name(first.signal.Number)
		v.Summary = fmt.Sprintf("rank %d on %s died of %s", first.Rank, first.Host, v.Signal)
		if first.signal.Address != nil {
			v.Summary += fmt.Sprintf(" at address %#x", *first.signal.Address)
		}
		if len(first.Frames) > 0 {
			where = first.Frames[0].Name()
			v.Summary += ", in " + first.Frames[0].String()
		}
	} else if status.Code() != 0 {
		v.Kind, v.Summary = KindExit, fmt.Sprintf("the script exited with status %d", status.Code())
	}
	v.Signature = fmt.Sprintf("%.8x", sha256.Sum256([]byte(v.Kind+v.Signal+where)))
	return v
}
