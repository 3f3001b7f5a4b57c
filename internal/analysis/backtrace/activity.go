package backtrace

import (
	"regexp"
	"slices"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// What a thread that is in no MPI call may be doing.
const (
	Asleep    = "asleep"
	InIO      = "doing I/O"
	OnLock    = "waiting for a lock"
	OnChild   = "waiting for a child process"
	OnThread  = "waiting for a thread"
	Polling   = "waiting in poll or select"
	Computing = "computing"
)

// libc matches the C library's functions under their inner names too.
func libc(names string) func() *regexp.Regexp {
	return lazy.Regexp(`^_*(GI_+|libc_|new_)*(` + names + `)(64)?(_nocancel|_time64|_2_1)?(@.*)?$`)
}

var activities = []struct {
	name      string
	functions func() *regexp.Regexp
}{
	{Asleep, libc(`(clock_)?nanosleep|u?sleep|pause|sig(suspend|wait|timedwait|waitinfo)|time_sleep|pysleep`)},
	{OnThread, libc(`pthread_(clock|timed)?join(_ex|_np)?`)},
	{OnLock, libc(`lll_lock_wait\w*|pthread_(mutex_\w*lock|rwlock_\w*lock|spin_lock|cond_\w*wait|barrier_wait)\w*|sem_\w*wait\w*|sem(timed)?op|flock|lockf|fcntl`)},
	{OnChild, libc(`wait(pid|id|3|4)?|(do_)?system|pclose`)},
	{InIO, libc(`p?(read|write)v?|open(at)?|close|f(data)?sync|[fl]?x?stat(at|x)?|f?access(at)?|getdents|recv(from|msg)?|send(to|msg|file)?|accept4?|connect|` +
		`f(open|read|write|gets|flush|close)|getline|IO_\w+|gfortran_st_\w+`)},
	{Polling, libc(`p?poll|p?select|epoll_p?wait`)},
}

// Activity tells from the system's frames what the thread was doing, or returns "".
func (s *Stack) Activity() string {
	named, found := true, ""
	for _, f := range s.Frames {
		if f.Layer != System && (f.Layer != Interpreter || found != Polling) {
			break
		}
		// The outermost says most: Python 3.10 sleeps in select, and a lock waits on a futex.
		for _, a := range activities {
			if (f.Layer == System || a.name == Asleep) && a.functions().MatchString(f.Function) {
				found = a.name
			}
		}
		named = named && f.Function != "" && f.Function != "syscall"
	}
	if found == "" && named && len(s.Frames) > 0 && !s.InMPI() {
		return Computing
	}
	return found
}

var (
	openMPLibrary = lazy.Regexp(`^lib(gomp|i?omp5?|nvomp)[.-]`)
	openMPWait    = lazy.Regexp(`^$|(?i)barrier|^GOMP_(parallel|loop_end|sections_end)|^__kmpc_fork_call`)
	// These run threads of their own, which call nothing of the application's unless its frames show.
	poolLibrary = lazy.Regexp(`^lib(\w*openblas|blis|mkl_|tbb|cuda\.|hsa-runtime|amdhip|jemalloc|ze_|gomp|cxi\.|ibverbs)`)
)

// IsIdle reports whether the thread cannot come to call MPI unless another thread of its process does something
// first. It is a library's own, or it waits for its OpenMP team or to join a thread.
func (s *Stack) IsIdle() bool {
	own := slices.IndexFunc(s.Frames, func(f Frame) bool {
		return (f.Layer == Application || f.Layer == Interpreter) && !poolLibrary().MatchString(f.Module)
	})
	switch {
	case own < 0:
		return len(s.Frames) > 0 && (!s.Truncated || s.Has(func(f Frame) bool {
			return f.Layer != System || openMPLibrary().MatchString(f.Module)
		}))
	case own == 0:
		return false
	}
	called := s.Frames[own-1]
	return openMPLibrary().MatchString(called.Module) && openMPWait().MatchString(called.Function) ||
		s.Activity() == OnThread && !s.Has(func(f Frame) bool { return timedJoin().MatchString(f.Function) })
}

var timedJoin = lazy.Regexp(`pthread_(timed|clock)join_np`)

// InCallback reports whether the program's own code runs within the MPI call, as a reduction's operator does.
func (s *Stack) InCallback() bool {
	if s.Call == "" {
		return false
	}
	library, outer := s.Frames[s.CallAt].Module, s.Frames[s.CallAt:]
	return slices.ContainsFunc(s.Frames[:s.CallAt], func(f Frame) bool {
		return f.Python || f.Layer == Application && f.Module != library && f.Module != "" &&
			slices.ContainsFunc(outer, func(g Frame) bool { return g.Module == f.Module })
	})
}
