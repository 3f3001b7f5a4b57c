package verdict

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/torchlag"
	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/shell"
)

// maxQuote is how many characters of the program's words a summary holds.
const maxQuote = 300

// quoted ends a summary with what the program said, if anything.
func quoted(message string) string { return strings.TrimRight(": "+shorten(message), ".: \n") }

func shorten(text string) string { return fmt.Sprintf("%.*s", maxQuote, text) }

// aftermath is what the output adds to a failure: the error before it, the last
// words where no message says what was wrong, and Slurm's ending of the job.
func aftermath(f *witness.Fact) (text string) {
	if f.Said.Cause != "" {
		text += "; before that" + quoted(f.Said.Cause)
	}
	words := lastWords(f)
	if f.Said.Later != "" && f.EndsJob() {
		text += "; after Slurm's notice comes an error, which is the cause if the notice was another job's" + quoted(f.Said.Later)
	} else if f.Said.Later != "" && f.Said.Source == "slurm" {
		text += "; after srun's notice comes an error, which is the cause unless a later command printed it" + quoted(f.Said.Later)
		words = nil // they are only where the notice happened to fall
	} else if f.Said.Later != "" {
		text += "; a later error" + quoted(f.Said.Later)
	}
	if words != nil && words[0].LooksLikeError() {
		text += "; the last words were " + quotation(words)
	} else if words != nil && (f.Type == witness.Exit || f.Type == witness.Symptom && f.Said.Kind == joblog.Cleanup) {
		text += "; the last line of output was " + quotation(words)
	}
	if notice := lists.Find(f.Evidence, func(e joblog.Event) bool { return e.EndsJob() }); f.Witness == witness.Output && !f.EndsJob() {
		text += laterEndings[notice.Kind]
	}
	return text
}

var laterEndings = map[joblog.Kind]string{joblog.TimeLimit: "; the job then reached its time limit", joblog.Cancelled: "; the job was then cancelled"}

func lastWords(f *witness.Fact) []joblog.Event {
	return lists.Where(f.Evidence, func(e joblog.Event) bool { return e.LastWords })
}

func quotation(words []joblog.Event) string {
	return `"` + strings.Join(lists.Map(words, func(e joblog.Event) string { return shorten(e.Quote()) }), " / ") + `"`
}

// describeShellError gives the script's line and the shell's words.
func describeShellError(e *joblog.Event) string {
	if len(e.Frames) == 0 {
		return "a command of a script failed" + quoted(e.Message)
	}
	return scriptLine(e.Frames[0]) + " failed" + quoted(e.Message)
}

// shellCommand names the command whose death a shell reported, or returns "".
func shellCommand(f *witness.Fact) string {
	e := lists.Find(f.Evidence, func(e joblog.Event) bool { return e.Source == "shell" && e.Kind == joblog.Signal && len(e.Frames) > 0 })
	switch {
	case e.Kind == "":
		return ""
	case e.Name == "":
		return "the command at " + scriptLine(e.Frames[0])
	}
	return fmt.Sprintf("`%.80s` at %s", strings.Join(strings.Fields(e.Name), " "), scriptLine(e.Frames[0]))
}

// scriptLine names a line of a shell script. Slurm runs a copy of the batch script under a name of its own.
func scriptLine(f joblog.Frame) string {
	script := path.Base(f.File)
	if script == shell.BatchScript {
		script = "the batch script"
	}
	return fmt.Sprintf("line %d of %s", f.Line, script)
}

// describeSymptom says what the output shows where that decides nothing.
func describeSymptom(f *witness.Fact) string {
	switch said := f.Said; {
	case len(f.Evidence) == 0:
		return "the output is empty, so nothing shows whether the job failed"
	case said.LastWords:
		return "the output ends with what looks like an error, " + quotation(f.Evidence)
	case said.Lost && strings.Contains(said.Message, "collective operation timeout"):
		return "ranks gave up waiting in a collective operation, and the output does not show which rank did not join it" + quoted(said.Message)
	case said.Lost:
		return "processes lost a peer or gave up waiting for one, and the output does not show why" + quoted(said.Message)
	case said.Kind == joblog.Signal && f.ByStatus:
		return fmt.Sprintf("%s ended with %d, which this launcher prints both for %s and for an exit status", process(&said), said.Code, signals.Name(said.Signal))
	case said.Kind == joblog.Signal && said.Signal == signals.KILL:
		return cmp.Or(shellCommand(f), "a process") + " was killed by SIGKILL, which most often means a lack of memory, but the output does not show who sent it"
	case said.Kind == joblog.Signal:
		return "processes were ended by " + signals.Name(said.Signal) + ", and the output does not show who sent it or why"
	case said.Kind == joblog.OutOfMemory:
		return "Slurm says that the memory limit was exceeded at some point, which it also says of jobs that finish"
	case said.Kind == joblog.RuntimeError && strings.HasPrefix(said.Message, "STOP"):
		return "a process ended with status 0 at `" + said.Message + "`, and the output does not show whether that was a failure"
	case said.Kind == joblog.Cancelled:
		return "step " + said.Step + " was cancelled, and the output does not show by whom or why"
	case said.Victim && said.Kind == joblog.PythonTraceback:
		return "Python was interrupted" + f.Stack.Location(" ") + quoted(said.Message)
	case said.Victim || said.Kind == joblog.Exit || said.Kind == joblog.Abort || said.Message == "":
		if words := lastWords(f); words != nil && words[0].LooksLikeError() {
			return "the job failed, with no message that jobcrash knows"
		}
		return meanings[f.Type].words
	case said.Source == "shell":
		return "the job may have gone on after " + describeShellError(&said)
	}
	return "the job may have gone on after an error" + placeOf(f) + quoted(f.Said.Message)
}

// process names the process of a launcher's banner.
func process(e *joblog.Event) string {
	who := "a process"
	if e.PID > 0 {
		who = fmt.Sprintf("process %d", e.PID)
	}
	if e.Host != "" {
		who += " on " + e.Host
	}
	return who
}

// How sure a verdict from the output alone is.
const (
	High   = "high"   // a known message gives the cause
	Medium = "medium" // the job failed, and the cause is at best in its last words
	Low    = "low"    // it may not have failed at all
)

// Confidence says how sure a verdict from the output alone is. That no failure shows is never certain.
func (v Verdict) Confidence() string {
	switch f := v.Fact; {
	case v.Kind == kinds.None:
		return Medium
	case f.Lag != nil && f.Lag.How >= torchlag.Silent:
		return Medium
	case f.Lag != nil:
		return High
	case f.Type == witness.Symptom && !f.Said.Victim && f.Said.Kind != joblog.Signal:
		return Low
	case f.Type == witness.Symptom, v.Message == "" && (f.Type == witness.Exit || f.Type == witness.Abort):
		return Medium
	}
	return High
}
