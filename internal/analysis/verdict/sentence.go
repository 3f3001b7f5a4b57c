package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// meanings give each type of fact its kind of verdict, and what is said after its subject.
var meanings = map[witness.Type]struct{ kind, words string }{
	witness.Fault:         {kinds.Signal, "died of"},
	witness.Killed:        {kinds.Signal, "was killed by"},
	witness.Abort:         {kinds.MPIAbort, "called MPI_Abort"},
	witness.MPIError:      {kinds.MPIAbort, "had a fatal MPI error"},
	witness.Exit:          {kinds.Exit, "exited"},
	witness.OutOfMemory:   {kinds.OOM, "ran out of memory"},
	witness.NoStart:       {kinds.Launch, "could not start"},
	witness.WrongLauncher: {kinds.Launch, "started each process as an MPI job of its own, since the launcher does not fit the MPI library"},

	witness.TimeLimit:     {kinds.Timeout, "reached its time limit"},
	witness.Cancelled:     {kinds.Cancelled, "was cancelled"},
	witness.StepCancelled: {kinds.Cancelled, "was cancelled"},
	witness.Preempted:     {kinds.Cancelled, "was preempted"},
	witness.Requeued:      {kinds.Cancelled, "was cancelled and requeued"},
	witness.Interrupted:   {kinds.Cancelled, "was interrupted"},
	witness.NodeFailure:   {kinds.NodeFailure, "failed"},
	witness.NodeFault:     {kinds.NodeFailure, "had a hardware fault"},
	witness.Running:       {kinds.None, "is running"},

	// These have no subject.
	witness.Unexplained: {kinds.Unknown, "Slurm ended it, and its output does not say why"},
	witness.Unfinished:  {kinds.Unknown, "no rank that was seen had failed by itself, but they were killed"},
	witness.Symptom:     {kinds.Unknown, "the job failed, and the output does not show why"},
	witness.Archived:    {kinds.Unknown, "the evidence does not show what ended the job; jobcrash looked at its processes, its output and Slurm's record"},
	witness.Message:     {kinds.Unknown, "a log says"},
}

// deeds say what a process did by the kind of message that it printed.
var deeds = map[joblog.Kind]string{
	joblog.Assertion:       "failed the assertion",
	joblog.HeapCheck:       "failed a heap check",
	joblog.Exception:       "did not catch an exception",
	joblog.RuntimeError:    "stopped with an error",
	joblog.Complaint:       "stopped with an error",
	joblog.PythonTraceback: "raised an exception",
}

// programs name the sources of messages whose words do not say who printed them.
var programs = map[string]string{
	"r": "R", "julia": "Julia", "java": "Java", "matlab": "MATLAB", "perl": "Perl", "snakemake": "Snakemake", "nextflow": "Nextflow", "make": "the build",
	"modules": "the module command", "conda": "conda", "vasp": "VASP", "cp2k": "CP2K", "gaussian": "Gaussian", "orca": "ORCA", "amber": "Amber", "abinit": "ABINIT",
	"deepspeed": "a DeepSpeed worker",
}

// sentence puts a fact into words.
func sentence(f *witness.Fact) string {
	if f.Type == witness.Symptom && f.Said.LastWords {
		return describeSymptom(f)
	}
	return mainClause(f) + aftermath(f)
}

func mainClause(f *witness.Fact) string {
	words := meanings[f.Type].words
	switch {
	case f.Printed && f.Said.Source == "shell" && f.Said.Kind != joblog.Signal:
		return describeShellError(&f.Said)
	case f.Type == witness.Symptom:
		return describeSymptom(f)
	case meanings[f.Type].kind == kinds.Unknown:
		return words + quoted(message(f))
	case f.Type == witness.NodeFailure && len(f.Hosts) == 0:
		return "a node of the job failed, and the output does not say which"
	case f.Type == witness.NodeFailure && len(f.Hosts) == 1:
		return "node " + f.Hosts[0] + " " + words
	case f.Type == witness.NodeFailure:
		return "nodes " + phrase.FewOf(f.Hosts) + " " + words
	case f.EndsJob() || f.Type == witness.StepCancelled:
		return cmp.Or(f.Name, "it") + " " + words
	case f.Type == witness.WrongLauncher && f.Mismatch != nil:
		return describeMismatch(f.Name, f.Mismatch)
	case f.Type == witness.MPIError && seen(f) && len(f.Origins) == 0:
		return "an MPI error was fatal, but the evidence does not show on which rank first"
	case !seen(f) || len(f.Origins) == 0:
		return subject(f) + " " + describeDeed(f)
	}
	// The sentence is about the first; others that ended differently follow it.
	first := f.Origins[0]
	likeFirst := func(r *launch.Rank) bool {
		return r == first || launch.Alike(r, first) || len(r.Stack.Frames)+len(first.Stack.Frames) == 0
	}
	text := launch.Subject(lists.Where(f.Origins, likeFirst)) + " " + describeDeed(f)
	if others := lists.Where(f.Origins, func(r *launch.Rank) bool { return !likeFirst(r) }); others != nil {
		text += "; " + launch.Subject(others) + " failed as well"
	}
	return text
}

// subject names whom a fact is about where no process of theirs was seen: "rank 2 on n2", "a process".
func subject(f *witness.Fact) string {
	who := cmp.Or(programs[f.Said.Source], "a process")
	switch kind := meanings[f.Type].kind; {
	case f.Name != "":
		who = f.Name
	case len(f.Ranks) > 0:
		who = launch.Numbered(f.Ranks)
	case f.Type == witness.Fault && shellCommand(f) != "":
		who = shellCommand(f)
	case kind == kinds.Launch && slices.Contains([]string{"python", "java", "container"}, f.Said.Source):
		who = "a command"
	case kind == kinds.Launch || kind == kinds.OOM:
		who = "the job"
	case len(f.Hosts) > 1:
		who = "processes"
	}
	if len(f.Hosts) > 0 {
		who += " on " + phrase.FewOf(f.Hosts)
	}
	return who
}

// describeDeed says what the process did, where, and what it said.
func describeDeed(f *witness.Fact) string {
	said, text, place := f.Said, message(f), placeOf(f)
	words := deeds[said.Kind]
	switch {
	case f.Type == witness.NoStart:
		return end(f) + quoted(text)
	case f.Type == witness.OutOfMemory && f.MemoryLimit > 0:
		return fmt.Sprintf("%s%s; the limit on that node was %s", end(f), f.Stack.Location(", "), config.Size(f.MemoryLimit))
	case words == "", said.Kind == joblog.PythonTraceback && said.Signal != 0:
		return end(f) + f.Stack.Location(", ") + quoted(text)
	case said.Kind == joblog.Assertion:
		words, text = fmt.Sprintf("%s `%.300s`", words, text), ""
	case said.Kind == joblog.Exception && !strings.Contains(text, said.Name):
		text = said.Name + ": " + text
	}
	// An exit goes without saying after an error, and so does the usual end of an assertion.
	if f.Type != witness.Exit && (said.Kind != joblog.Assertion || f.Type == witness.Fault && f.Signal != signals.ABRT) {
		place += ", and then " + end(f)
	}
	return words + place + quoted(text)
}

// placeOf says where a message was raised. For an exception, that is the user's own innermost line.
func placeOf(f *witness.Fact) string {
	i := f.Stack.PythonCaller()
	switch {
	case f.Said.Kind != joblog.PythonTraceback || i < 0:
		return f.Stack.Location(" ")
	case f.Stack.Frames[i].Function == "":
		return " at " + f.Stack.Frames[i].String()
	}
	return " in " + f.Stack.Frames[i].String()
}

// end says how the process ended.
func end(f *witness.Fact) string {
	words := meanings[f.Type].words
	switch f.Type {
	case witness.Fault, witness.Killed:
		if len(f.Ranks) > 1 {
			words = strings.Replace(words, "was", "were", 1)
		}
		if words += " " + signals.Name(f.Signal); f.ByStatus {
			words += fmt.Sprintf(", going by exit status %d", f.Status)
		}
		if f.Address != "" {
			words += " at address " + f.Address
		}
		if f.Reason != "" {
			words += " (" + f.Reason + ")"
		}
	case witness.Abort:
		if f.Said.Kind == joblog.Abort && (f.Said.Code != 0 || f.Said.Name != "") {
			words += fmt.Sprintf(" with code %d", f.Said.Code)
		}
	case witness.Exit:
		if f.Said.Kind != joblog.NoFinalize {
			words += fmt.Sprintf(" with status %d", f.Status)
		}
		if f.Unfinalized {
			words += " without calling " + mpi.Finalize
		}
	case witness.OutOfMemory:
		if seen(f) && f.Origins[0].PeakMemory > 0 {
			words += " at " + config.Size(f.Origins[0].PeakMemory).String()
		}
	}
	return words
}

// message returns the program's own words for what went wrong, or "". What a
// launcher says of a process's end is not that.
func message(f *witness.Fact) string {
	switch said := f.Said; {
	case f.Type == witness.Symptom, said.Kind == joblog.PythonTraceback && said.Signal != 0:
		return ""
	case said.Kind == joblog.MissingLibrary && !strings.Contains(said.Message, said.Name):
		return said.Name + ": " + said.Message
	case f.Type == witness.NoStart:
		return strings.TrimPrefix(said.Message, "error: ")
	case f.Type == witness.Message, said.Kind == "", said.Kind == joblog.MPIError, deeds[said.Kind] != "":
		return said.Message
	}
	return ""
}

func describeMismatch(program string, m *witness.Mismatch) string {
	effect := "failed in MPI_Init"
	if m.Singletons {
		effect = fmt.Sprintf("ran as %d separate jobs of one rank", m.Size)
	}
	return fmt.Sprintf("%s %s, since it uses %s and was started by %s", program, effect, m.Library.MPI.Vendor, m.Launcher)
}
