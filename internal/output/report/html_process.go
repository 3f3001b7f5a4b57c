package report

import (
	"fmt"
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/output/render"
)

// The states of a process, in the order of STATES in page/data.js.
const (
	stateOrigin = iota
	stateInMPI
	stateElsewhere
	stateRunningInMPI
	stateRunning
	stateFinished
	stateUnseen
	stateLauncher
)

// threadLabels say what the thread that matters did, if it ended its process.
var threadLabels = map[launch.How]string{launch.Faulted: "crashed", launch.Aborted: "aborted", launch.FailedInMPI: "failed"}

// process is a rank or a launcher.
type process struct {
	rank, state int
	program     string
	running     bool // when its stacks were taken
	node        *launch.Node
	threads     []launch.Thread
	outcome     *launch.Outcome
	*archive.Process
}

// wasRunning reports whether a process was only looked at, or was ended with a job that hung.
func wasRunning(o *launch.Outcome, hang bool) bool {
	return o.How == launch.Running || hang && o.How == launch.Killed
}

func rankProcess(k *launch.Rank, hang bool) process {
	p := process{k.Rank, stateElsewhere, k.Program, wasRunning(&k.Outcome, hang), k.Node, k.Threads(), &k.Outcome, k.Process()}
	if k.Launch.Direct {
		p.rank = -1
	}
	switch inMPI := k.Stack.Call != "" || k.Stack.InMPI(); {
	case k.Role == launch.RoleOrigin:
		p.state = stateOrigin
	case k.Role == launch.RoleFinished:
		p.state = stateFinished
	case len(k.Stack.Frames) == 0:
		p.state = stateUnseen
	case p.running && inMPI:
		p.state = stateRunningInMPI
	case p.running:
		p.state = stateRunning
	case inMPI:
		p.state = stateInMPI
	}
	return p
}

func launcherProcess(l *launch.Launcher, hang bool) process {
	return process{-1, stateLauncher, l.Path, wasRunning(&l.Outcome, hang), l.Node, l.Threads(), &l.Outcome, l.Process()}
}

// died reports whether the time of the outcome is that of a death, and not of a look.
func (p process) died() bool {
	return !p.running && p.outcome.How != launch.Unseen && !p.outcome.Time.IsZero()
}

func (p process) fate() string {
	switch end := launch.DescribeExit(p.Exit); {
	case p.running && p.Exit == nil:
		return "still running when its stacks were taken"
	case p.running:
		return "still running when it was stopped (" + end + ")"
	case p.Exit == nil:
		return "its end was not seen"
	case p.Exit.OOM:
		return "ran out of memory"
	case p.Exit.Status.Signal() == 0:
		return fmt.Sprint("exited with status ", p.Exit.Status.Code())
	default:
		return "ended by " + end
	}
}

func (d *pageData) addProcess(p process) {
	var after any // microseconds, or null
	if p.died() {
		after = p.outcome.Time.Sub(d.start).Microseconds()
	}
	pairs := []int{}
	for _, t := range p.threads {
		pairs = append(pairs, t.ID-p.PID, d.stack(t.Stack))
	}
	facts := []string{p.fate(), "step " + p.Step}
	if p.CPUs != "" {
		facts = append(facts, "CPUs "+p.CPUs)
	}
	if gpus := p.node.GPUsOf(p.Process); gpus != nil {
		facts = append(facts, "GPU "+render.GPUAddresses(gpus))
	}
	if p.PeakMemory > 0 {
		facts = append(facts, "peak memory "+config.Size(max(p.PeakMemory>>20, 1)<<20).String())
	}
	d.Processes = append(d.Processes, []any{
		p.rank, p.state, d.text(p.node.Host), p.PID, d.text(path.Base(p.program)), d.text(strings.Join(facts, " · ")),
		after, d.environment(p.node.Part, p.Env), d.modules(p), d.text(threadLabels[p.outcome.How]), pairs,
	})
}

// modules adds the files that a process had loaded.
func (d *pageData) modules(p process) int {
	i, ok := d.knownModules[base{p.node.Part, p.Modules}]
	if !ok {
		row := []int{}
		for _, m := range p.node.ModulesOf(p.Process) {
			row = append(row, d.text(m.Path), d.text(m.BuildID))
		}
		i = intern(&d.Modules, d.moduleIndex, fmt.Sprint(row), func() []int { return row })
		d.knownModules[base{p.node.Part, p.Modules}] = i
	}
	return i
}
