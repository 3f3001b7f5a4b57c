package analysis

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// RankSet is ranks as a user writes them: "0-3,7". It is a command-line flag,
// which may be given more than once.
type RankSet [][2]int

// Set adds to the set.
func (s *RankSet) Set(text string) error {
	for element := range strings.SplitSeq(strings.Trim(text, "[]"), ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(element), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || last < first {
			return errors.New("write ranks as 2 or 0-3,7")
		}
		*s = append(*s, [2]int{first, last})
	}
	return nil
}

// Type names the flag's value in help texts.
func (s *RankSet) Type() string { return "ranks" }

func (s *RankSet) String() string {
	return strings.Join(lists.Map(*s, func(r [2]int) string {
		return strings.Join(slices.Compact([]string{strconv.Itoa(r[0]), strconv.Itoa(r[1])}), "-")
	}), ",")
}

// Choice narrows a job's ranks. Its zero value is the launch that failed.
type Choice struct {
	Ranks      RankSet
	Host, Step string
}

// Choose returns the ranks that a choice means, or says what there is instead.
func (r *Report) Choose(c Choice) ([]*launch.Rank, error) {
	all := r.Ranks
	if l := r.Verdict.Launch; l != nil && c.Step == "" {
		all = l.Ranks
	}
	if len(all) == 0 {
		return nil, errors.New("no rank of this job was recorded; 'jobcrash show' says why")
	}
	chosen := lists.Where(all, func(k *launch.Rank) bool {
		return (c.Host == "" || k.Host == slurm.ShortHost(c.Host)) && (c.Step == "" || k.Step == c.Step) &&
			(c.Ranks == nil || slices.ContainsFunc(c.Ranks, func(r [2]int) bool { return r[0] <= k.Rank && k.Rank <= r[1] }))
	})
	if chosen == nil {
		steps := lists.Map(lists.GroupBy(r.Ranks, func(k *launch.Rank) string { return k.Step }), func(same []*launch.Rank) string { return same[0].Step })
		known := fmt.Sprintf("ranks %s, on %s, in step %s", phrase.Ranges(launch.Numbers(all), 8), phrase.FewOf(launch.Hosts(all)), phrase.FewOf(steps))
		if r.Verdict.Provisional {
			return nil, fmt.Errorf("no such rank so far, and %s: there are %s", r.Awaited(), known)
		}
		return nil, fmt.Errorf("no such rank: the job has %s", known)
	}
	return chosen, nil
}

// ChooseOne is Choose for a verb that takes one rank: of several, the origin.
func (r *Report) ChooseOne(c Choice) (*launch.Rank, error) {
	ranks, err := r.Choose(c)
	if err != nil {
		return nil, err
	}
	if r.Verdict.Undecided() && c.Ranks == nil && c.Host == "" && c.Step == "" {
		return nil, fmt.Errorf("which rank failed first is not known, since %s; choose one with --rank or --host", r.Awaited())
	}
	return preferOrigin(ranks), nil
}

// Environments returns the chosen ranks whose environment is known, or just one
// of them. A job that has no ranks answers with its script.
func (r *Report) Environments(c Choice, several bool) ([]*launch.Rank, error) {
	for _, n := range r.Nodes {
		for _, s := range n.Steps {
			if s.Env != nil && c.Ranks == nil && c.Host == "" && (c.Step == s.ID && !launch.IsNumbered(s.ID) || c.Step == "" && len(r.Ranks) == 0) {
				return []*launch.Rank{launch.OfStep(n, &s)}, nil
			}
		}
	}
	ranks, err := r.Choose(c)
	if err != nil {
		return nil, err
	}
	if ranks = lists.Where(ranks, (*launch.Rank).HasEnv); ranks == nil {
		return nil, errors.New("the environment of that rank was not recorded")
	}
	if several {
		return ranks, nil
	}
	return []*launch.Rank{preferOrigin(ranks)}, nil
}

func preferOrigin(ranks []*launch.Rank) *launch.Rank {
	return ranks[max(0, slices.IndexFunc(ranks, func(k *launch.Rank) bool { return k.Role == launch.RoleOrigin }))]
}
