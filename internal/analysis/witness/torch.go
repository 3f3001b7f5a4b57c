package witness

import (
	"cmp"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/torchlag"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// workers is what is known of PyTorch's workers that may have given up waiting for each other.
type workers struct {
	job     *launch.Job
	launch  *launch.Launch  // or nil
	timeout *joblog.Timeout // or nil
	world   torchlag.World
}

// readWorkers comes before the stacks are asked, since a worker that NCCL's watchdog aborted has not crashed.
func readWorkers(job *launch.Job, output *joblog.Log) *workers {
	w := &workers{job: job, timeout: output.LastTimeout(isOurs(job)), world: torchlag.World{Waiting: map[int]bool{}, Outside: map[int]bool{}}}
	if w.timeout != nil {
		w.world.Waiting = torchlag.Reporters(w.timeout)
		for _, e := range output.Events {
			w.world.Size = max(w.world.Size, e.Rank+1)
		}
	}
	gaveUp := func(r *launch.Rank) bool {
		return w.timeout != nil && (r.How == launch.Exited && r.Code != 0 || r.Fault().Number == signals.ABRT) &&
			(w.world.Waiting[r.Rank] && r.Launch.Noun == launch.NounRank || joblog.TellsOfLostPeer(r.Errors))
	}
	w.launch = cmp.Or(
		job.Last(func(l *launch.Launch) bool { return l.Workers && slices.ContainsFunc(l.Ranks, gaveUp) }),
		job.Last(func(l *launch.Launch) bool { return l.Workers && l.Noun == launch.NounRank && l.Unfinished() }))
	if w.launch == nil {
		return w
	}
	w.world.Size = w.launch.Ranks[0].Size
	for _, r := range w.launch.Ranks {
		switch {
		case gaveUp(r):
			if w.world.Waiting[r.Rank] = true; r.How == launch.Faulted {
				r.KilledByWatchdog()
			}
		case r.TorchCall() != nil:
			w.world.Waiting[r.Rank] = true
		case !w.world.Waiting[r.Rank] && (r.Stack.RunsPython() && r.How <= launch.Killed || r.Role == launch.RoleFinished):
			w.world.Outside[r.Rank] = true
		}
	}
	return w
}

// recent is how long before the end of a job a dump still tells of that end.
const recent = 5 * time.Minute

// addLag adds the collective that the workers gave up on, unless a failure explains that. If the job
// was ended first, or runs on, the lag goes with that fact. The stacks are left to decide where they can.
func (w *workers) addLag(facts Facts) Facts {
	ending := lists.Find(facts, (*Fact).EndsJob)
	if w.timeout == nil && (ending == nil || w.launch == nil || len(w.world.Waiting) > 0 && len(w.world.Outside) > 0) || slices.ContainsFunc(facts, w.explains) {
		return facts
	}
	var dumps []archive.FlightDump
	for _, n := range w.job.Nodes {
		dumps = append(dumps, lists.Where(n.FlightDumps, func(d archive.FlightDump) bool { return w.timeout != nil || n.End.Sub(d.Time) < recent })...)
	}
	lag := torchlag.FromDumps(dumps, &w.world, w.timeout != nil)
	if w.timeout != nil {
		if said := torchlag.FromMessages(w.timeout, &w.world); lag == nil || said.How < lag.How {
			lag = said
		}
		lag.TimedOut = true
		w.blameTheOutsiders(lag)
	}
	if lag == nil || lag.Ranks == nil && (w.timeout == nil || w.launch == nil) {
		return facts
	}
	f := ending
	if w.timeout != nil && (ending == nil || ending.Type != Running) {
		f = &Fact{Witness: Output, Type: Exit, Said: joblog.Event{Message: slices.Concat(w.timeout.Lost, w.timeout.Said)[0].Message}, Evidence: w.evidence(ending)}
		if facts = append(facts, f); lag.Ranks == nil {
			f.Type = Symptom
		}
	}
	f.Launch = w.launch
	f.blame(lag)
	return facts
}

// blameTheOutsiders lets the stacks decide where the messages do not: all but some workers were waiting.
func (w *workers) blameTheOutsiders(lag *torchlag.Lag) {
	if w.launch == nil || lag.How != torchlag.Stalled && (lag.How != torchlag.Silent || len(w.world.Outside) == 0) {
		return
	}
	outside := lists.Where(w.launch.Ranks, func(r *launch.Rank) bool {
		return w.world.Outside[r.Rank] && (lag.Ranks == nil || slices.Contains(lag.Ranks, r.Rank))
	})
	// Where nothing tells who waited for whom, every other worker must be accounted for.
	if outside != nil && (lag.Ranks != nil || len(outside)+len(w.world.Waiting) == max(w.world.Size, len(w.launch.Ranks))) {
		lag.How, lag.Ranks = torchlag.Absent, launch.Numbers(outside)
	}
}

// explains reports whether a fact is a failure that the workers' timeout would only follow from.
func (w *workers) explains(f *Fact) bool {
	switch {
	case f.Type == NodeFailure || f.Type == OutOfMemory:
		return true
	case f.Type > NoStart || f.Said.Lost || f.Bystander || !f.Printed && (f.Origins == nil || f.Launch != w.launch):
		return false
	case f.Type == Killed:
		return f.Origins != nil && f.Signal == signals.KILL && f.First
	case f.Said.Kind == joblog.PythonTraceback && f.Said.Message == "": // another worker's cut it off
	case f.Type == Fault && f.Signal != signals.ABRT, f.Said.Kind != "" && f.Said.Kind != joblog.Exit && f.Said.Kind != joblog.Signal:
		return true
	}
	return slices.ContainsFunc(f.Ranks, func(rank int) bool { return !w.world.Waiting[rank] })
}

// evidence has the first line of each thing that the workers said.
func (w *workers) evidence(ending *Fact) []joblog.Event {
	const most = 6
	all := w.timeout.Said[:min(len(w.timeout.Said), most)]
	if ending != nil {
		return slices.Concat(all, ending.Evidence)
	}
	return all
}

func (f *Fact) blame(lag *torchlag.Lag) {
	f.Lag, f.Ranks, f.Stack = lag, lag.Ranks, backtrace.OfPython(lag.Awaited.Frames)
	if f.Launch != nil {
		f.Origins = lists.Where(f.Launch.Ranks, func(r *launch.Rank) bool { _, named := slices.BinarySearch(lag.Ranks, r.Rank); return named })
		f.Hosts = launch.Hosts(f.Origins)
	}
}

// AskDumps returns what dumps of PyTorch's flight recorder say by themselves of a job that failed, or nil.
func AskDumps(dumps []archive.FlightDump) Facts {
	lag := torchlag.FromDumps(dumps, new(torchlag.World), true)
	if lag == nil {
		return nil
	}
	f := &Fact{Witness: Output, Type: Symptom}
	f.blame(lag)
	return Facts{f}
}
