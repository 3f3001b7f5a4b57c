package finding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/kinds"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

func init() { register(40, "oom", outOfMemory) }

func outOfMemory(j *Job) *Finding {
	if j.Verdict.Kind != kinds.OOM {
		return refusedMemory(j)
	}
	f := &Finding{
		Message: "The kernel killed a process of the job for lack of memory.",
		Advice:  "Ask for more with --mem or --mem-per-cpu, or put fewer ranks on a node. If one rank is far larger than the rest, look there for a leak or an imbalance.",
	}
	if len(j.Verdict.Hosts) == 0 {
		return f
	}
	host := j.Verdict.Hosts[0]
	f.Message = sentence("The job ran out of memory on %s", phrase.FewOf(j.Verdict.Hosts))
	for _, n := range j.Nodes {
		for _, s := range n.Steps {
			if n.Host == host && s.OOMKills > 0 && s.MemoryLimit > 0 {
				f.Message = sentence("The job ran out of memory on %s, where step %s could use %s", host, s.ID, config.Size(s.MemoryLimit))
			}
		}
		if n.Host == host && n.Node.Memory > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s has %s", host, config.Size(n.Node.Memory)))
		}
	}
	sized := lists.Where(j.ranks(), func(r *launch.Rank) bool { return r.Host == host && r.PeakMemory > 0 })
	slices.SortStableFunc(sized, func(a, b *launch.Rank) int { return cmp.Compare(b.PeakMemory, a.PeakMemory) })
	for i, r := range sized {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s reached %s", launch.Subject(sized[i:i+1]), config.Size(r.PeakMemory)))
	}
	return f
}

// refusedMemory is for an allocation that failed before the kernel had to kill.
func refusedMemory(j *Job) *Finding {
	e := cmp.Or(j.said(joblog.Exception, "bad_alloc"), j.said(joblog.PythonTraceback, "MemoryError"),
		j.said(joblog.RuntimeError, "Cannot allocate memory", "insufficient virtual memory"))
	if e == nil || j.Verdict.Hang || len(j.Verdict.Origins) == 0 {
		return nil
	}
	who, under := launch.Subject(j.Verdict.Origins), ""
	if size, ok := limit(j.Verdict.Origins[0], "as"); ok {
		under = fmt.Sprintf(", under an address space limit (ulimit -v) of %s", size)
	}
	return &Finding{
		Message:  sentence("%s asked for memory and did not get it%s", who, under),
		Evidence: []string{quote(e)},
		Advice:   "Check the size that it asked for. If that is right, raise ulimit -v or --mem, or spread the job over more nodes.",
	}
}
