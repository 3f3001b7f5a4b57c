package finding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(60, "stack-overflow", stackOverflow) }

const (
	// probeReach is how far below the stack pointer code touches the stack.
	probeReach = 64 << 10
	pageSize   = 4096
	// deepStack is more frames than a program has unless it recurses.
	deepStack = 200
)

func stackOverflow(j *Job) *Finding {
	ranks := lists.Where(j.faulted(signals.SEGV), func(r *launch.Rank) bool { return overflow(r) != "" })
	if len(ranks) == 0 {
		return nil
	}
	r := ranks[0]
	f := &Finding{
		Message:  sentence("%s overflowed the stack", launch.Subject(ranks)),
		Evidence: []string{overflow(r), "it was in " + place(r)},
		Advice:   "Put ulimit -s unlimited before the launcher, or move large local arrays to the heap.",
	}
	if size, ok := limit(r, "stack"); !r.OnMainThread() {
		f.Message = sentence("%s overflowed the stack of a thread", launch.Subject(ranks))
		if r.HasEnv() {
			f.Evidence = append(f.Evidence, "OMP_STACKSIZE="+r.Getenv("OMP_STACKSIZE"))
		}
		f.Advice = "Raise OMP_STACKSIZE, or the size that the thread is created with, or move large local arrays to the heap."
	} else if ok {
		f.Message = sentence("%s overflowed the stack, whose limit (ulimit -s) was %s", launch.Subject(ranks), size)
	}
	if isDeep(r.Stack) {
		f.Advice = fmt.Sprintf("Check that the recursion through %s ends. If it does, %s", place(r), strings.ToLower(f.Advice[:1])+f.Advice[1:])
	}
	return f
}

// overflow returns what shows that a SIGSEGV came from the stack's end, or "".
func overflow(r *launch.Rank) string {
	fault := r.Fault()
	if fault.Code <= 0 {
		return "" // it was sent
	}
	// Later snapshots are of the handler, and earlier ones of faults that were survived.
	for _, s := range r.Process().Snapshots {
		sp := s.StackPointer
		if sp == 0 || s.Signal == nil || s.Signal.Code <= 0 || !s.Time.IsZero() && s.Time.Before(r.Time) {
			continue
		}
		switch at := fault.Address; {
		case at != nil && *at+probeReach >= sp && *at < sp+pageSize:
			return fmt.Sprintf("the fault at %#x is beside the stack pointer, %#x", *at, sp)
		case s.NoStack && (at == nil || *at >= sp):
			return fmt.Sprintf("the stack pointer, %#x, had left the stack", sp)
		case at == nil && sp%pageSize < 128 && isDeep(r.Stack):
			return fmt.Sprintf("a deep recursion stopped at the edge of a page, %#x", sp)
		}
	}
	return ""
}

func isDeep(s *backtrace.Stack) bool {
	return len(s.Frames) >= deepStack || slices.ContainsFunc(s.Frames, func(f backtrace.Frame) bool { return f.Skipped > 0 })
}
