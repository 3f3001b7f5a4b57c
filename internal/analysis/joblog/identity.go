package joblog

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// maxOrigins bounds the ranks and hosts that a failure lists.
const maxOrigins = 1 << 16

// rank returns the one rank that r is about, or -1.
func (l *Log) rank(r *report) int {
	if r.Rank >= 0 || l.proxied {
		return r.Rank
	}
	return r.Task
}

// mpiSources print only in a job that has ranks.
var mpiSources = []string{"hydra", "intelmpi", "pals", "mpd", "mvapich", "mpich", "openmpi", "ucx", "nccl", "petsc", "torchrun", "deepspeed"}

// ShowsRanks reports whether anything in the output speaks of MPI or of ranks. Without that, srun's numbers are only tasks.
func (l *Log) ShowsRanks() bool {
	return slices.ContainsFunc(l.Events, func(e Event) bool { return e.Rank >= 0 || slices.Contains(mpiSources, e.Source) })
}

// spans yields the first and last of each run of ranks that r is about.
func (l *Log) spans(r *report) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if n := l.rank(r); n >= 0 {
			yield(n, n)
		} else if r.Tasks != "" && !l.proxied {
			for span := range strings.SplitSeq(r.Tasks, ",") {
				low, high, _ := strings.Cut(span, "-")
				if first, last := rank(low), rank(cmp.Or(high, low)); first >= 0 && first <= last && !yield(first, last) {
					return
				}
			}
		}
	}
}

func (l *Log) namesRanks(r *report) bool { return l.rank(r) >= 0 || r.Tasks != "" && !l.proxied }

// namesAny reports whether r is about one of ranks, which are sorted.
func (l *Log) namesAny(r *report, ranks ...int) bool {
	for first, last := range l.spans(r) {
		if i, _ := slices.BinarySearch(ranks, first); i < len(ranks) && ranks[i] <= last {
			return true
		}
	}
	return false
}

// differ reports whether the failure o is known to be of another rank than r.
func (l *Log) differ(r, o *report) bool {
	return !o.Lost && l.rank(r) >= 0 && l.namesRanks(o) && !l.namesAny(o, l.rank(r))
}

// placement returns the host on which some message says that a rank ran.
func (l *Log) placement(rank int, episode reports) []string {
	r := episode.first(func(r *report) bool { return r.Host != "" && !isHostList(r.Host) && l.namesAny(r, rank) })
	if r == nil {
		return nil
	}
	return []string{r.Host}
}

func isHostList(host string) bool { return strings.ContainsAny(host, "[,") }

func (l *Log) ranksOf(rs reports) []int {
	var ranks []int
	for _, r := range rs {
		for first, last := range l.spans(r) {
			for n := first; n <= last && len(ranks) < maxOrigins; n++ {
				ranks = append(ranks, n)
			}
		}
	}
	return distinct(ranks)
}

func hostsOf(rs reports) []string {
	return Hosts(lists.Map(rs, func(r *report) Event { return r.Event }))
}

// Hosts returns the hosts that events name, sorted, each once.
func Hosts(events []Event) []string {
	var hosts []string
	for _, e := range events {
		if e.Host != "" && len(hosts) < maxOrigins {
			names, _ := slurm.ExpandHosts(e.Host) // a list that does not parse names no host
			hosts = append(hosts, names...)
		}
	}
	return distinct(hosts)
}

func distinct[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list[:min(len(list), maxOrigins)])
}
