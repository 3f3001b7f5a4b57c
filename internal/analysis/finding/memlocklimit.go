package finding

import (
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

func init() { register(120, "memlock-limit", memlockLimit) }

// memlockLimit waits for a library to complain: most systems set a small limit,
// and most transports do not mind.
func memlockLimit(j *Job) *Finding {
	e := j.said(joblog.MemoryLock)
	if e == nil {
		return nil
	}
	f := &Finding{
		Message:  "The fabric library complained of the limit on locked memory (ulimit -l).",
		Evidence: []string{quote(e)},
		Advice: "Put ulimit -l unlimited before the launcher. If that is refused, the administrators must set " +
			"LimitMEMLOCK=infinity for slurmd and PropagateResourceLimitsExcept=MEMLOCK.",
	}
	if len(j.ranks()) == 0 {
		return f
	}
	limited := lists.Where(j.ranks(), func(r *launch.Rank) bool {
		_, ok := limit(r, "memlock")
		return ok
	})
	if len(limited) == 0 {
		return nil // registration fails for other reasons too
	}
	size, _ := limit(limited[0], "memlock")
	f.Message = sentence("Locked memory (ulimit -l) was limited to %s on %s, which is too little for the fabric", size, hosts(limited))
	return f
}
