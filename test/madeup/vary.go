package madeup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// VariedPart is Part with the detail that srun's ranks have in a recorded job. Each has its own pid,
// times and peak of memory, and differs from its step in twenty variables. The node has twenty modules.
func (j Job) VariedPart(node int) *archive.Part {
	p, random := j.Part(node), rand.New(rand.NewPCG(uint64(j.ID), uint64(node)))
	for i := len(p.Modules); i < 20; i++ {
		p.Modules = append(p.Modules, archive.Module{Path: fmt.Sprintf("/usr/lib/x86_64-linux-gnu/libpart%d.so.1", i), BuildID: fmt.Sprintf("%040x", i)})
		p.ModuleSets[0] = append(p.ModuleSets[0], i)
	}
	limits := lists.Map(strings.Fields("AS CPU DATA FSIZE MEMLOCK NOFILE NPROC RSS STACK"), func(name string) string { return "SLURM_RLIMIT_" + name })
	p.Environments = [][]string{slices.Sorted(slices.Values(slices.Concat(settings(), lists.Map(limits, func(name string) string { return name + "=8388608" }))))}
	step := &p.Steps[0]
	step.Env = new(archive.Env)
	all := strings.Join(lists.Map(step.Tasks, func(t archive.Task) string { return strconv.Itoa(t.ID) }), ",")
	late := func(t time.Time) time.Time { return t.Add(time.Duration(random.IntN(400_000)) * time.Microsecond) }
	parent := 1000 + random.IntN(4_000_000)
	pid := parent
	for i := range p.Processes {
		q, task := &p.Processes[i], &step.Tasks[i]
		pid += 2 + random.IntN(4)
		q.PID, q.Parent, task.PID, q.Start, q.PeakMemory = pid, parent, pid, late(q.Start), 1<<30+4096*random.Uint64N(1<<16)
		s := &q.Snapshots[0]
		for k := range s.Threads {
			s.Threads[k].ID = pid + k
		}
		if s.Time = late(s.Time); q.Exit != nil {
			q.Exit = &archive.Exit{Time: late(s.Time), Status: q.Exit.Status}
			task.Exit = &archive.Exit{Time: late(q.Exit.Time), Status: q.Exit.Status}
		}
		q.Env = &archive.Env{Unset: limits, Set: strings.Fields(fmt.Sprintf(
			"PMI_FD=%d PMI_JOBID=%d.0 PMI_RANK=%d PMI_SIZE=%d SLURMD_NODENAME=%s SLURM_GTIDS=%s SLURM_LAUNCH_NODE_IPADDR=10.0.0.1 SLURM_LOCALID=%d SLURM_NODEID=%d SLURM_PROCID=%[3]d SLURM_TASK_PID=%[9]d",
			15+2*i, j.ID, task.ID, step.TaskCount, p.Node.Name, all, i, node, pid))}
	}
	return p
}
