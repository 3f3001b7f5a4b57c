package witness

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

// endings give the type of a failure in the output by how its process ended.
var endings = map[joblog.Kind]Type{
	joblog.Signal: Fault, joblog.Abort: Abort, joblog.Exit: Exit, joblog.Launch: NoStart, joblog.OutOfMemory: OutOfMemory, "": Symptom,
}

// outputFailures returns what the output says failed.
func outputFailures(job *launch.Job, output *joblog.Log, script *Fact) (facts Facts) {
	if len(job.Nodes) == 0 && output.Lines() == 0 {
		return Facts{{Witness: Output, Type: Symptom}}
	}
	// The output does not say which launch it means.
	last := job.Last(func(l *launch.Launch) bool { return !l.Direct })
	for _, failure := range output.Failures(isOurs(job)) {
		said := failure.Evidence[0]
		f := &Fact{
			Witness: Output, Type: endings[failure.End], Ranks: failure.Ranks, Hosts: failure.Hosts, Launch: last,
			Signal: failure.Signal, Reason: signals.Reason(failure.Signal, 0), Address: failure.Address, Status: said.Code, Said: said, Evidence: failure.Evidence,
			Stack: printedStack(&said, failure.Frames), Own: failure.Own, ByStatus: failure.ByStatus, Unfinalized: said.Kind == joblog.NoFinalize,
		}
		f.Printed = f.Type != OutOfMemory && f.Type != Symptom
		// A launcher ends with the rank's status, with one of its own, or with that of the ranks that it then killed.
		f.EndedScript = f.Type == Exit && script != nil &&
			(f.Unfinalized || slices.Contains([]int{f.Status, 128 + signals.TERM, 128 + signals.KILL}, script.Status))
		if said.Kind == joblog.MPIError && f.Printed {
			f.Type = MPIError
		} else if said.Kind == joblog.Singletons && f.Printed {
			f.Type = WrongLauncher
		}
		if len(f.Ranks) > 0 && !output.ShowsRanks() && (len(job.Nodes) == 0 || last != nil && last.Noun == launch.NounTask) {
			f.Name = strings.Replace(launch.Numbered(f.Ranks), launch.NounRank, launch.NounTask, 1)
		}
		if last != nil {
			f.Origins = lists.Where(last.Ranks, func(r *launch.Rank) bool { _, named := slices.BinarySearch(f.Ranks, r.Rank); return named })
		}
		if len(f.Hosts) == 0 {
			f.Hosts = launch.Hosts(f.Origins)
		}
		facts = append(facts, f)
	}
	return facts
}

func isPrinted(f *Fact) bool { return f.Printed }

// messages has a fact for each known message of a log.
func messages(w Witness, log *joblog.Log) Facts {
	facts := make(Facts, len(log.Events))
	for i, e := range log.Events {
		facts[i] = &Fact{Witness: w, Type: Message, Signal: e.Signal, Said: e, Evidence: log.Events[i : i+1], Stack: printedStack(&e, e.Place())}
		if e.Rank >= 0 {
			facts[i].Ranks = []int{e.Rank}
		}
		if e.Host != "" && !strings.ContainsAny(e.Host, "[,") { // a flood of lists would fill the memory
			facts[i].Hosts = []string{e.Host}
		}
	}
	return facts
}

// printedStack makes a stack of the frames that came with a message.
func printedStack(e *joblog.Event, frames []joblog.Frame) *backtrace.Stack {
	python := e.Kind == joblog.PythonTraceback && len(e.Frames) > 0
	s := &backtrace.Stack{Frames: []backtrace.Frame{}, Raised: python && e.Signal == 0}
	if e.Kind == joblog.MPIError {
		s.Call = e.Function
	}
	for _, f := range frames {
		if python && e.Signal != 0 {
			f.Function, f.File = unescape(f.Function), unescape(f.File)
		}
		frame := backtrace.Frame{Function: f.Function, Path: f.File, Line: f.Line, Python: python, FromOutput: true}
		if f.File != "" {
			frame.File = path.Base(f.File)
		}
		s.Frames = append(s.Frames, frame)
	}
	return s
}

var escape = lazy.Regexp(`\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})`)

// unescape undoes what faulthandler does to all but printable ASCII.
func unescape(text string) string {
	return escape().ReplaceAllStringFunc(text, func(code string) string {
		n, _ := strconv.ParseUint(code[2:], 16, 32) // the pattern saw to it
		return string(rune(n))
	})
}
