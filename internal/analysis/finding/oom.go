package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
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
		Advice:  "Ask for more with --mem or --mem-per-cpu." + spread(j),
	}
	if len(j.Verdict.Hosts) == 0 {
		return f
	}
	host := j.Verdict.Hosts[0]
	f.Message = sentence("The job ran out of memory on %s", phrase.FewOf(j.Verdict.Hosts))
	var allowed, installed uint64
	if n := lists.Find(j.Nodes, func(n *launch.Node) bool { return n.Host == host }); n != nil {
		if installed = n.Node.Memory; installed > 0 {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s has %s", host, config.Size(installed)))
		}
		if s := lists.Find(n.Steps, func(s archive.Step) bool { return s.OOMKills > 0 && s.MemoryLimit > 0 }); s.ID != "" {
			allowed, f.Message = s.MemoryLimit, sentence("The job ran out of memory on %s, where step %s could use %s", host, s.ID, config.Size(s.MemoryLimit))
		}
	}
	sized := lists.Where(j.ranks(), func(r *launch.Rank) bool { return r.Host == host && r.PeakMemory > 0 })
	slices.SortStableFunc(sized, func(a, b *launch.Rank) int { return cmp.Compare(b.PeakMemory, a.PeakMemory) })
	peak := uint64(0)
	for i, r := range sized {
		peak += r.PeakMemory
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s reached %s", launch.Subject(sized[i:i+1]), config.Size(r.PeakMemory)))
	}
	if len(sized) == 1 {
		f.Message = sentence("%s, and %s had reached %s", strings.TrimSuffix(f.Message, "."), launch.Subject(sized), config.Size(peak))
	} else if len(sized) > 1 {
		f.Message = sentence("%s, and the peaks of its %d %ss add up to %s", strings.TrimSuffix(f.Message, "."), len(sized), sized[0].Launch.Noun, config.Size(peak))
	}
	if allowed > 0 {
		f.Advice = askForMemory(allowed, installed) + spread(j)
	}
	return f
}

// askForMemory suggests twice the limit. The peak cannot tell how much was needed, since the limit cut it off.
func askForMemory(allowed, installed uint64) string {
	const mib, gib = 1 << 20, 1 << 30
	if installed > 0 && allowed > installed/10*9 {
		return fmt.Sprintf("That is about all that the node has, so use a node with more than %s, or less memory.", config.Size(installed))
	} else if installed > 0 && 2*allowed > installed/10*9 {
		return "It needed more than that, so ask for all of the node's memory with --mem=0."
	}
	amount := fmt.Sprintf("%dM", (2*allowed+mib-1)/mib)
	if allowed >= gib {
		amount = fmt.Sprintf("%dG", (2*allowed+gib-1)/gib)
	}
	return "It needed more than that, so try twice as much, with --mem=" + amount + "."
}

// spread is the advice for a job of several processes.
func spread(j *Job) string {
	if len(j.ranks()) < 2 {
		return ""
	}
	return fmt.Sprintf(" Or put fewer %ss on a node. If one %[1]s is far larger than the rest, look there for a leak or an imbalance.", j.Verdict.Launch.Noun)
}

// refusedMemory is for an allocation that failed before the kernel had to kill.
func refusedMemory(j *Job) *Finding {
	e := cmp.Or(j.said(joblog.Exception, "bad_alloc"), j.said(joblog.PythonTraceback, "MemoryError"),
		j.said(joblog.RuntimeError, "Cannot allocate memory", "insufficient virtual memory", "cannot allocate vector"))
	if e == nil || holds(e.Message, gpuWords...) || j.Verdict.Hang || len(j.Verdict.Origins) == 0 {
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
