package launch

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lists"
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

// Differences compares the environments of ranks, but for the variables that hide
// accepts. Ranks whose environment is unknown are left out.
func Differences(ranks []*Rank, hide func(name string) bool) []Difference {
	hidden := map[string]bool{}
	isHidden := func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		h, ok := hidden[name]
		if !ok {
			h = hide(name)
			hidden[name] = h
		}
		return h
	}
	groups := sameEnvironments(ranks, isHidden)
	holders := map[string]map[string][]int{} // by name and value, the groups
	for i, group := range groups {
		for _, v := range group[0].Node.Environ(group[0].Process.Env) {
			if name, value, _ := strings.Cut(v, "="); !isHidden(name) {
				if holders[name] == nil {
					holders[name] = map[string][]int{}
				}
				holders[name][value] = append(holders[name][value], i)
			}
		}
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
func sameEnvironments(ranks []*Rank, isHidden func(string) bool) [][]*Rank {
	type key struct {
		node    *Node
		changes string
	}
	return lists.GroupBy(lists.Where(ranks, (*Rank).HasEnv), func(r *Rank) key {
		e := r.Process.Env
		changes := slices.DeleteFunc(slices.Concat(e.Set, e.Unset), isHidden)
		return key{r.Node, strings.Join(append(changes, strconv.Itoa(e.Base)), "\x00")}
	})
}

// valuesOf returns nil if all groups have the same value.
func valuesOf(groups [][]*Rank, holders map[string][]int) (values []Value) {
	set := make([]bool, len(groups))
	for _, value := range slices.Sorted(maps.Keys(holders)) {
		if len(holders[value]) == len(groups) {
			return nil
		}
		v := Value{Value: value}
		for _, i := range holders[value] {
			set[i], v.Ranks = true, append(v.Ranks, groups[i]...)
		}
		values = append(values, v)
	}
	unset := Value{Unset: true}
	for i, isSet := range set {
		if !isSet {
			unset.Ranks = append(unset.Ranks, groups[i]...)
		}
	}
	if unset.Ranks != nil {
		values = append(values, unset)
	}
	slices.SortStableFunc(values, func(a, b Value) int { return cmp.Compare(len(b.Ranks), len(a.Ranks)) })
	return values
}
