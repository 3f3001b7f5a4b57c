package finding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(80, "heap-corruption", heapCorruption) }

// allocator is the C library's, with and without its debug symbols.
var allocator = []string{
	"malloc", "calloc", "realloc", "free", "cfree", "malloc_printerr", "_int_malloc", "_int_free", "malloc_consolidate", "unlink_chunk",
}

func heapCorruption(j *Job) *Finding {
	f := &Finding{
		Advice: "The damage was probably done earlier than it was noticed. Rebuild with -fsanitize=address, or run under valgrind, to see where.",
	}
	ranks := lists.Where(slices.Concat(j.faulted(signals.ABRT), j.faulted(signals.SEGV)), inAllocator)
	// The checks of the stack and of string functions are reported alike.
	e := j.said(joblog.HeapCheck, "()", "free", "corrupt", "alloc")
	switch {
	case len(ranks) > 0:
		r := ranks[0]
		f.Message = sentence("%s found the heap damaged", launch.Subject(ranks))
		f.Evidence = []string{fmt.Sprintf("it died of %s in the allocator, under %s", j.Verdict.Signal, place(r))}
		if call := r.Stack.Call; call != "" {
			f.Message = sentence("%s found the heap damaged inside %s", launch.Subject(ranks), call)
		}
	case e != nil:
		f.Message = "The C library found the heap damaged."
	default:
		return nil
	}
	if e != nil {
		f.Message, f.Evidence = sentence("%s: %s", strings.TrimSuffix(f.Message, "."), e.Message), append(f.Evidence, quote(e))
	}
	return f
}

// inAllocator reports whether nothing but the system's code ran after a call of the allocator.
func inAllocator(r *launch.Rank) bool {
	for _, f := range r.Stack.Frames {
		if f.Layer != backtrace.System {
			break
		}
		if slices.Contains(allocator, f.Function) {
			return r.Fault().Number == signals.ABRT || overflow(r) == ""
		}
	}
	return false
}
