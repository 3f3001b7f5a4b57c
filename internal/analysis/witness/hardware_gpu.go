package witness

import (
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/gpu"
)

// gpuErrors has one for each error of a GPU that the job had, or that names one of its processes.
func (j *hardwareJudge) gpuErrors(n *launch.Node, events []archive.KernelEvent, all []*Struck) (found []*Hardware) {
	users := lists.Where(all, func(s *Struck) bool { return j.computesOnGPU(n, s) })
	for i := range events {
		e := &events[i]
		device := lists.Find(n.GPUs(), func(g archive.GPU) bool { return e.Concerns(g.BusID) })
		named := lists.Find(all, func(s *Struck) bool { return e.PID != 0 && s.PID == e.PID && !gpu.IsMonitor(s.Executable) })
		h := &Hardware{Event: *e, Meaning: gpu.Explain(e), GPU: launch.GPU{BusID: e.BusID + ".0"}}
		if device.BusID != "" {
			h.GPU = n.DescribeGPU(archive.GPUUse{BusID: device.BusID})
		}
		// The message of a lost GPU names whoever asked the driver next.
		if named != nil && h.Cause == gpu.Lost && len(named.GPUs) > 0 {
			named = nil
		}
		beside := lists.Where(events, func(o archive.KernelEvent) bool { return o.BusID == e.BusID && o.Time.Sub(e.Time).Abs() < roughLag })
		isForOthers := namesOnlyOthers(e, beside)
		// Of a GPU that the job could merely open, only its own words tell that it used it.
		isOurs := device.Allocated || j.toldOfGPU && !e.OtherProcess && slices.ContainsFunc(users, func(s *Struck) bool { return launch.UseOf(s.Process, e) != nil })
		if h.Cause == gpu.Harmless || gpu.IsEcho(e, beside) || e.Time.Before(n.Start) || named == nil && (!isOurs || isForOthers) {
			continue
		}
		found = append(found, h)
		if !h.Cause.IsHardware() {
			h.Struck = lists.Where(all, func(s *Struck) bool { return s == named })
			continue
		}
		h.Struck = lists.Where(all, func(s *Struck) bool {
			use := launch.UseOf(s.Process, e)
			// Other processes go on after a contained error, and so do other instances of the GPU.
			shares := use != nil && slices.Contains(users, s) && (named == nil || h.Cause != gpu.Contained && !e.Instance) && (use.MIG == "" || h.Cause != gpu.Contained)
			return (s == named || shares) && j.isStruck(h, s)
		})
		h.Harmed = j.isHarmed(n, h, named) || len(n.Processes()) == 0 && j.toldOfGPU && hasTaskFailedSince(n, e)
	}
	return found
}

// computesOnGPU tells a program that uses a GPU from one that merely inherited the variables that name it.
func (j *hardwareJudge) computesOnGPU(n *launch.Node, s *Struck) bool {
	if len(s.GPUs) == 0 || gpu.IsMonitor(s.Executable) {
		return false
	}
	return slices.ContainsFunc(s.GPUs, func(use archive.GPUUse) bool { return use.Open }) || j.told(s, gpu.TellsOfError) ||
		slices.ContainsFunc(n.ModulesOf(s.Process), func(m *archive.Module) bool { return gpu.IsDriverLibrary(m.Path) })
}

// told goes by the process's own words about its GPU, where those are known.
func (j *hardwareJudge) told(s *Struck, tells func(string) bool) bool {
	if s.Errors != "" || !j.toldOfGPU {
		return tells(s.Errors)
	}
	return s.Rank != nil && s.Rank.Is(s.Process) && slices.ContainsFunc(j.facts, func(f *Fact) bool {
		return slices.Contains(f.Origins, s.Rank) && tells(f.Said.Message)
	})
}

// namesOnlyOthers reports whether an error is confined to a process or a MIG instance that is not known to be the job's.
func namesOnlyOthers(e *archive.KernelEvent, beside []archive.KernelEvent) bool {
	switch cause := gpu.Explain(e).Cause; {
	case cause == gpu.Lost, cause == gpu.Uncorrectable && !e.Instance:
		return false
	case e.OtherProcess, e.Instance:
		return true
	}
	// A driver may first report the error, and then whose it was.
	return slices.ContainsFunc(beside, func(o archive.KernelEvent) bool {
		return (o.OtherProcess || o.PID != 0) && o.Xid == e.Xid && o.Kind == e.Kind
	})
}

// isStruck reports whether a process that had the GPU was there to suffer from the error.
func (j *hardwareJudge) isStruck(h *Hardware, s *Struck) bool {
	e := &h.Event
	switch {
	case s.Time.Add(lag(e)).Before(e.Time):
		return false
	case s.Start.After(e.Time.Add(lag(e))):
		return !s.succeeded() && (h.Cause == gpu.Lost || h.Cause == gpu.Uncorrectable && j.told(s, gpu.TellsOfFault))
	case h.Cause == gpu.Lost && len(s.GPUs) == 1, s.Time.Before(e.Time.Add(aftershock)), j.told(s, gpu.TellsOfFault):
		return true
	}
	// The error may have been in memory or a GPU that it did not use. It has then outlived it, unless it hung.
	how := s.How
	if s.Rank != nil && s.Rank.Is(s.Process) {
		how = s.Rank.How // which knows that a watchdog's abort is no crash
	}
	return (how <= launch.Killed || joblog.TellsOfLostPeer(s.Errors)) && !s.Moving && !slices.ContainsFunc(j.facts, func(f *Fact) bool {
		return failedByItself(f) || deadlockedLongAfter(f, e)
	})
}

// deadlockedLongAfter reports whether ranks came to wait for each other when an error was long past.
func deadlockedLongAfter(f *Fact, e *archive.KernelEvent) bool {
	const severalLooks = 15 * time.Minute // a rank is found to be still only at the look after it has stopped
	return f.Waits != nil && f.Waits.Deadlock && !slices.ContainsFunc(f.Waits.Cause, func(r *launch.Rank) bool {
		return r.StillSince().Before(e.Time.Add(severalLooks))
	})
}

// failedByItself reports whether a process failed in a way that no hung peer explains.
func failedByItself(f *Fact) bool {
	if f.Witness != Stacks || f.Bystander || f.Said.Lost || gpu.TellsOfFault(f.Said.Message) {
		return false
	}
	return f.Type == OutOfMemory || f.Type == Fault && f.Own && f.Signal != signals.ABRT || f.Type == Exit && f.Said.Kind != ""
}

// isHarmed is false of a process that has succeeded or may yet, unless ranks on other nodes may have failed for want of it.
func (j *hardwareJudge) isHarmed(n *launch.Node, h *Hardware, named *Struck) bool {
	return slices.ContainsFunc(h.Struck, func(s *Struck) bool {
		if s.How == launch.Running {
			return h.Cause == gpu.Lost || s == named
		}
		step := n.StepByID(s.Step)
		return !s.succeeded() || step != nil && step.NodeCount > 1
	})
}

func hasTaskFailedSince(n *launch.Node, e *archive.KernelEvent) bool {
	return slices.ContainsFunc(n.Steps, func(s archive.Step) bool {
		return slices.ContainsFunc(n.Tasks(&s), func(t archive.Task) bool { return t.Exit != nil && t.Exit.Status != 0 && t.Exit.Time.After(e.Time) })
	})
}
