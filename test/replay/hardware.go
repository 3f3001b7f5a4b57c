package replay

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
	"github.com/jobcrash/jobcrash/internal/linux/kernellog"
)

// programs returns a node's ranks, or else the programs that its script ran.
func programs(p *archive.Part) (ranks []*launch.Rank) {
	for _, direct := range []bool{false, true} {
		for _, l := range launch.NewJob([]*archive.Part{p}).Launches {
			ranks = append(ranks, lists.Where(l.Ranks, func(r *launch.Rank) bool { return l.Direct == direct && !shell.Is(r.Program) })...)
		}
		if ranks != nil {
			break
		}
	}
	return ranks
}

// addGPUs gives a node three. The job's programs take the first two in turn, and the third is another job's.
func addGPUs(p *archive.Part, how string) {
	for i, bus := range []string{"3b", "5e", "af"} {
		p.Node.GPUs = append(p.Node.GPUs, archive.GPU{
			BusID: "0000:" + bus + ":00.0", Device: fmt.Sprint("/dev/nvidia", i), Model: "NVIDIA H100", UUID: "GPU-" + bus + "00",
			Driver: "nvidia", Version: "550.54.15", Allocated: i < 2 && how != "unallocated",
		})
	}
	for i, r := range programs(p) {
		uses := []archive.GPUUse{{BusID: p.Node.GPUs[i%2].BusID, Open: how != "unopened"}}
		switch how {
		case "mig":
			uses[0].MIG = "MIG-1"
		case "unallocated":
			uses = lists.Map(p.Node.GPUs, func(g archive.GPU) archive.GPUUse { return archive.GPUUse{BusID: g.BusID, Open: true, Unsure: true} })
		}
		r.Process().GPUs = uses
	}
}

// addEvent takes "TIME MESSAGE". The time counts from the first end of the node's programs, which are made to have run for two hours.
func addEvent(t testing.TB, parts []*archive.Part, p *archive.Part, text string) {
	word, message, _ := strings.Cut(text, " ")
	offset, err := time.ParseDuration(word)
	first := slices.MinFunc(programs(p), func(a, b *launch.Rank) int { return a.Time.Compare(b.Time) })
	for _, r := range programs(p) {
		message = strings.ReplaceAll(message, fmt.Sprintf("{%d}", max(r.Rank, 0)), strconv.Itoa(r.PID))
	}
	e, ok := kernellog.Parse(message)
	if err != nil || !ok {
		t.Fatalf("cases.txt: %q is not a time and then a message that a node keeps", text)
	}
	if e.Time = first.Time.Add(offset); e.PID != 0 && !slices.ContainsFunc(p.Processes, func(q archive.Process) bool { return q.PID == e.PID }) {
		e.PID, e.OtherProcess = 0, true
	}
	p.KernelEvents = append(p.KernelEvents, e)
	const long = 2 * time.Hour
	for _, q := range lists.Where(parts, func(q *archive.Part) bool { return q.End.Sub(q.Start) < long }) {
		q.Start = q.Start.Add(-long)
		for i := range q.Processes {
			q.Processes[i].Start = q.Processes[i].Start.Add(-long)
		}
	}
}

// setBusCode changes the si_code of every SIGBUS on a node.
func setBusCode(p *archive.Part, text string) {
	for _, q := range p.Processes {
		for _, s := range q.Snapshots {
			for _, signal := range []*archive.Signal{s.Signal, s.Fault} {
				if signal != nil && signal.Number == signals.BUS && signal.Code > 0 {
					signal.Code, _ = strconv.Atoi(text) // a bad one fails the case
				}
			}
		}
	}
}

// succeed makes every process of a node exit with 0.
func succeed(p *archive.Part) {
	p.Job.Status, p.Job.StepStatus = 0, 0
	for i := range p.Processes {
		if q := &p.Processes[i]; q.Exit != nil {
			q.Exit, q.Snapshots = &archive.Exit{Time: q.Exit.Time}, nil
		}
	}
	for _, s := range p.Steps {
		for _, task := range lists.Where(s.Tasks, func(task archive.Task) bool { return task.Exit != nil }) {
			task.Exit.Status = 0
		}
	}
}

// standStill has the processes of a node stand still for a time before their snapshots.
func standStill(p *archive.Part, text string) {
	long, _ := time.ParseDuration(text) // a bad one fails the case
	for _, q := range p.Processes {
		for i := range q.Snapshots {
			q.Snapshots[i].StillSince = q.Snapshots[i].Time.Add(-long)
		}
	}
}
