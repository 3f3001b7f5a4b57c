package launch

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// Difference is a variable that does not have the same value everywhere.
type Difference struct {
	Name   string
	Values []Value // the most common first
}

// Value is one value of a variable, and the ranks that have it.
type Value struct {
	Value string
	Unset bool
	Ranks []*Rank
}

// variableFilter tells the variables that differ by rank.
type variableFilter struct {
	hide   func(name string) bool // mpi.DiffersByRank if nil
	hidden map[string]bool
	last   *archive.Env
}

func (f *variableFilter) isHidden(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	h, ok := f.hidden[name]
	if !ok {
		if f.hidden == nil {
			f.hidden = map[string]bool{}
		}
		if f.hide == nil {
			f.hide = mpi.DiffersByRank
		}
		h = f.hide(name)
		f.hidden[name] = h
	}
	return h
}

// common returns a copy of e without the hidden variables. It is the copy that it returned before, if that is the same.
func (f *variableFilter) common(e *archive.Env) *archive.Env {
	if e == nil {
		return nil
	}
	shown := func(room, variables []string) []string {
		return slices.DeleteFunc(append(room, variables...), f.isHidden)
	}
	set, unset := shown(make([]string, 0, 32), e.Set), shown(make([]string, 0, 32), e.Unset)
	if l := f.last; l == nil || l.Base != e.Base || !slices.Equal(l.Set, set) || !slices.Equal(l.Unset, unset) {
		f.last = &archive.Env{Base: e.Base, Set: lists.Map(set, strings.Clone), Unset: append([]string(nil), unset...)}
	}
	return f.last
}

// Skew is Differences for the variables that should be the same for all ranks. It unpacks no part.
func Skew(ranks []*Rank) []Difference {
	return new(variableFilter).differences(ranks, func(r *Rank) *archive.Env { return r.commonEnv })
}

// Differences compares the environments of ranks, but for the variables that hide
// accepts. Ranks whose environment is unknown are left out.
func Differences(ranks []*Rank, hide func(name string) bool) []Difference {
	f := &variableFilter{hide: hide}
	return f.differences(ranks, func(r *Rank) *archive.Env { return f.common(r.Process().Env) })
}

func (f *variableFilter) differences(ranks []*Rank, common func(*Rank) *archive.Env) []Difference {
	// Neighbours that have the same variables become one group.
	var groups [][][]*Rank
	var last []string
	holders := map[string]map[string][]int{} // by name and value, the groups
	for _, group := range sameEnvironments(ranks, common) {
		variables := slices.DeleteFunc(group[0].Node.Environ(common(group[0])), f.isHidden)
		if groups != nil && slices.Equal(variables, last) {
			groups[len(groups)-1] = append(groups[len(groups)-1], group)
			continue
		}
		for _, v := range variables {
			name, value, _ := strings.Cut(v, "=")
			if holders[name] == nil {
				holders[name] = map[string][]int{}
			}
			holders[name][value] = append(holders[name][value], len(groups))
		}
		groups, last = append(groups, [][]*Rank{group}), variables
	}
	var differences []Difference
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		if values := valuesOf(groups, holders[name]); values != nil {
			differences = append(differences, Difference{name, values})
		}
	}
	return differences
}

// sameEnvironments groups a node's ranks without expanding any environment.
func sameEnvironments(ranks []*Rank, common func(*Rank) *archive.Env) [][]*Rank {
	type key struct {
		node    *Node
		changes string
	}
	var last *archive.Env
	var changes string
	return lists.GroupBy(lists.Where(ranks, (*Rank).HasEnv), func(r *Rank) key {
		if e := common(r); e != last {
			last, changes = e, strings.Join(slices.Concat(e.Set, e.Unset, []string{strconv.Itoa(e.Base)}), "\x00")
		}
		return key{r.Node, changes}
	})
}

// valuesOf returns nil if all groups have the same value.
func valuesOf(groups [][][]*Rank, holders map[string][]int) (values []Value) {
	set := make([]bool, len(groups))
	for _, value := range slices.Sorted(maps.Keys(holders)) {
		if len(holders[value]) == len(groups) {
			return nil
		}
		var having [][]*Rank
		for _, i := range holders[value] {
			set[i], having = true, append(having, groups[i]...)
		}
		values = append(values, Value{Value: value, Ranks: slices.Concat(having...)})
	}
	var lacking [][]*Rank
	for i, isSet := range set {
		if !isSet {
			lacking = append(lacking, groups[i]...)
		}
	}
	if lacking != nil {
		values = append(values, Value{Unset: true, Ranks: slices.Concat(lacking...)})
	}
	slices.SortStableFunc(values, func(a, b Value) int { return cmp.Compare(len(b.Ranks), len(a.Ranks)) })
	return values
}
