//go:build linux

package gather

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// maxPrinters bounds the processes whose text is compared with the output files.
const maxPrinters = 256

// printer is a process whose output may be wanted.
type printer struct {
	*observation.Process
	standing standing
}

// standing is how much a process's output says of the job's end, the most first.
type standing int

const (
	cause     standing = iota // it failed by itself, and nothing shows that the job went on
	killed                    // or it was still running
	passed                    // the script went on, and then failed in another way
	bystander                 // whatever ran it was prepared for it to fail
)

// printers lists the processes by their standing. Among equals the latest comes
// first, since a parent has its children's text too.
func (d *draft) printers() (all []printer) {
	batch := d.isBatch()
	var job *launch.Job
	var trail []*launch.Command
	for i, p := range d.request.source.Processes {
		// In a batch job, srun has passed on what a killed task printed.
		if o := p.Output; o.File == "" && (len(o.Text) == 0 && o.Missed == "" || batch && isNumbered(p.Step) && !failedByItself(p)) {
			continue
		}
		if job == nil {
			job = launch.NewJob([]*archive.Part{d.Part})
			trail = job.Trail()
		}
		process, s := &d.Processes[i], cause
		switch {
		case slices.ContainsFunc(trail, func(c *launch.Command) bool { return c.Process.PID == p.PID }) && failedByItself(p):
		case !failedByItself(p):
			s = killed
		case process.Exit.Status.Signal() == 0 && job.Nodes[0].Expected(process):
			s = bystander
		case len(trail) > 0 && trail[0].Process.Exit.Status != 0 && !isNumbered(p.Step):
			s = passed
		}
		all = append(all, printer{p, s})
	}
	slices.SortStableFunc(all, func(a, b printer) int { return cmp.Or(int(a.standing-b.standing), b.End.Compare(a.End)) })
	// A script may end in silence because of the last command that it tested. Any other such text would mislead.
	if first := slices.IndexFunc(all, func(p printer) bool { return p.standing == bystander }); first >= 0 {
		if !d.wroteSince(all[first].End) && !slices.ContainsFunc(all[:first], func(p printer) bool { return len(p.Output.Text) > 0 }) {
			first++
		}
		all = all[:first]
	}
	return all[:min(len(all), maxPrinters)]
}

// wroteSince reports whether an output file may have grown after a time. A file's clock lags by up to a tick.
func (d *draft) wroteSince(when time.Time) bool {
	const tick = 10 * time.Millisecond
	return slices.ContainsFunc(d.outputPaths(), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() > 0 && info.ModTime().Add(tick).After(when)
	})
}

func failedByItself(p *observation.Process) bool {
	if p.Status == nil {
		return false
	}
	signal := archive.Status(*p.Status).Signal()
	return *p.Status != 0 && (signal == 0 || signals.IsFault(signal) || p.OOMKilled)
}

func isNumbered(step string) bool {
	_, err := strconv.Atoi(step)
	return err == nil
}

// isBatch goes by a variable of Slurm's on a node that did not run the script.
func (d *draft) isBatch() bool {
	return slices.ContainsFunc(d.request.Journal.Steps, func(s journal.Step) bool {
		return s.Step == slurm.BatchStep || s.Env.Get("ENVIRONMENT") == "BATCH"
	})
}

// arePeers is true of two tasks or ranks, each of which may have printed the same error.
func arePeers(a, b printer) bool {
	return a.Step == b.Step && len(a.Ancestors) == len(b.Ancestors) && a.Output.Stream != b.Output.Stream
}
