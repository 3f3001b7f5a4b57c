package joblog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/signals"
)

const maxEvidence = 6

func (f *finding) verdict() Verdict {
	v := Verdict{
		Kind: f.kind, Ranks: append([]int{}, f.ranks...), Hosts: append([]string{}, f.hosts...),
		Summary: strings.TrimRight(f.summary(), ".: "), Signature: f.signature(), Evidence: []Event{},
	}
	if f.signal != 0 {
		v.Signal = signals.Name(f.signal)
	}
	// One message of each sort says more than the same one from six ranks.
	var shown reports
	for _, r := range slices.Concat(f.witnesses, f.context) {
		same := func(o *report) bool { return o.Kind == r.Kind && o.Source == r.Source && o.traits == r.traits }
		if len(shown) < maxEvidence && shown.first(same) == nil {
			shown, v.Evidence = append(shown, r), append(v.Evidence, r.Event)
		}
	}
	return v
}

func (f *finding) summary() string {
	switch f.kind {
	case kindNone:
		return "the output shows no failure"
	case kindUnknown:
		return doubt(f.cause)
	case kindTimeout:
		if f.cause.Step != "" {
			return "step " + f.cause.Step + " reached its time limit"
		}
		return "the job reached its time limit"
	case kindCancelled:
		return cmp.Or(map[Kind]string{Preempted: "the job was preempted", Requeued: "the job was requeued"}[f.cause.Kind], "the job was cancelled")
	case kindNodeFailure:
		if len(f.hosts) == 0 {
			return "a node of the job failed, and the output does not say which"
		}
		return plural(len(f.hosts), "node ") + few(f.hosts) + " failed"
	case kindOOM:
		return f.who() + " ran out of memory"
	}
	return f.who() + " " + f.deed()
}

// deed says what the origin did.
func (f *finding) deed() string {
	r, in := f.cause, ""
	if place := f.place().String(); place != "" {
		in = " in " + place
		if f.place().Function == "" {
			in = " at " + place
		}
	}
	switch r.Kind {
	case Assertion:
		if f.signal != 0 && f.signal != signals.ABRT {
			return fmt.Sprintf("failed the assertion `%s`%s, and then died of %s", r.Message, in, signals.Name(f.signal))
		}
		return fmt.Sprintf("failed the assertion `%s`%s", r.Message, in)
	case HeapCheck:
		return "aborted on finding its memory damaged: " + r.Message
	case Exception:
		if r.Name == "" {
			return "aborted: " + r.Message
		}
		return "did not catch the exception " + r.Name + ": " + r.Message
	case RuntimeError:
		return "stopped with an error" + in + ": " + r.Message
	case Abort:
		if r.Code == 0 && r.Name == "" {
			return "called MPI_Abort"
		}
		return fmt.Sprintf("called MPI_Abort with code %d", r.Code)
	case MPIError:
		return "had a fatal error in " + cmp.Or(r.Function, "MPI") + ": " + r.Message
	case NoFinalize:
		return "exited without calling MPI_Finalize"
	case Exit:
		return fmt.Sprintf("exited with status %d", r.Code)
	case MissingLibrary:
		return "could not load " + r.Name + ": " + r.Message
	case Launch:
		return "could not be started: " + strings.TrimPrefix(r.Message, "error: ")
	case Singletons:
		return "started each process as an MPI job of its own, since the launcher does not fit the MPI library"
	}
	if f.signal == 0 || r.Signal == 0 {
		return "raised " + cmp.Or(r.Name, "a Python exception") + in + strings.TrimPrefix(r.Message, r.Name)
	}
	deed := "died of " + signals.Name(f.signal)
	if r.Code != 0 && r.is(secondHand) && r.Source != "hydra" {
		deed += fmt.Sprintf(", going by exit status %d", r.Code)
	}
	// The "address" of a signal that was sent is a uid and a pid.
	if w := f.witnesses.first(func(w *report) bool { return w.Address != "" }); w != nil && (f.signal == signals.SEGV || f.signal == signals.BUS) {
		deed += " at address " + w.Address
	}
	if in != "" {
		deed += "," + in
	}
	return deed
}

// doubt says what the output shows where that decides nothing.
func doubt(r *report) string {
	switch {
	case r.Lost:
		return "processes lost a peer or gave up waiting for one, and the output does not show why"
	case r.Kind == Signal && r.is(doubtful):
		return fmt.Sprintf("a process ended with %d, which this launcher prints both for %s and for an exit status", r.Code, signals.Name(r.Signal))
	case r.Kind == Signal:
		return "processes were ended by " + signals.Name(r.Signal) + ", and the output does not show who sent it or why"
	case r.Kind == PythonTraceback:
		return "the output goes on after a traceback of " + cmp.Or(r.Name, "Python") + ", and does not show that the job failed"
	case r.Kind == RuntimeError:
		return "a process ended with status 0 at `" + r.Message + "`, and the output does not show whether that was a failure"
	case r.Kind == Cancelled:
		return "step " + r.Step + " was cancelled, and the output does not show by whom or why"
	}
	return "the job failed, and the output does not show why"
}

// who names the origin: "rank 2 on n2", "a process on n2".
func (f *finding) who() string {
	who := "a process"
	switch {
	case len(f.ranks) > 0:
		who = plural(len(f.ranks), "rank ") + few(spans(f.ranks))
	case f.kind == kindLaunch || f.kind == kindOOM:
		who = "the job"
	case len(f.hosts) > 1:
		who = "processes"
	}
	if len(f.hosts) > 0 {
		who += " on " + few(f.hosts)
	}
	return who
}

func plural(n int, word string) string {
	if n == 1 {
		return word
	}
	return strings.TrimSpace(word) + "s "
}

func few(names []string) string {
	const shown = 4
	if len(names) > shown {
		return strings.Join(names[:shown], ",") + " and others"
	}
	return strings.Join(names, ",")
}

func spans(ranks []int) []string {
	var out []string
	for i := 0; i < len(ranks); i++ {
		span, start := strconv.Itoa(ranks[i]), i
		for i+1 < len(ranks) && ranks[i+1] == ranks[i]+1 {
			i++
		}
		if i > start {
			span += "-" + strconv.Itoa(ranks[i])
		}
		out = append(out, span)
	}
	return out
}

// plumbing starts the names of frames that are in every trace of a signal.
var plumbing = []string{
	"??", "Unknown", "raise", "gsignal", "abort", "__GI_", "__pthread_kill", "pthread_kill", "__libc_", "__restore_rt", "killpg", "__sigaction",
	"__assert", "ucs_", "for__", "_gfortran", "__funlockfile", "_L_unlock", "_start",
}

// place returns the innermost frame that says something of the program.
func (f *finding) place() Frame {
	for _, r := range f.witnesses {
		for _, frame := range r.Frames {
			skip := func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }
			if frame != (Frame{}) && !slices.ContainsFunc(plumbing, skip) {
				// gfortran's name for a procedure of a module.
				if _, name, ok := strings.Cut(frame.Function, "_MOD_"); ok {
					frame.Function = name
				}
				return frame
			}
		}
	}
	return Frame{}
}

// signature is the same for the same failure on other ranks, nodes and builds.
func (f *finding) signature() string {
	parts := []string{f.kind, strconv.Itoa(f.signal)}
	if r := f.cause; r != nil && f.kind != kindUnknown {
		place := f.place()
		parts = append(parts, string(r.Kind), cmp.Or(place.Function, Frame{File: place.File}.String()), r.Function)
		switch r.Kind {
		case Exit, Abort:
			parts = append(parts, strconv.Itoa(r.Code))
		case Exception, PythonTraceback, MissingLibrary:
			parts = append(parts, r.Name)
		case Assertion, HeapCheck, RuntimeError, MPIError:
			parts = append(parts, shape(r.Message))
		case Launch:
			parts = append(parts, r.Source, r.Name)
		}
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}

// shape is a message without the words that vary between runs: those with digits.
func shape(message string) string {
	words := strings.Fields(message)
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return strings.ContainsAny(w, "0123456789") }), " ")
}
