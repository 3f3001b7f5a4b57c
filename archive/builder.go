package archive

import (
	"fmt"
	"hash/maphash"
	"slices"
)

// A rank's environment differs from its neighbour's in a handful of variables,
// and from its launcher's in dozens.
const (
	maxDifferences = 24
	basesTried     = 8
)

// Builder fills the shared tables of a part, keeping each value once.
type Builder struct {
	*Part
	seed   maphash.Seed
	stacks map[uint64][]int
	sets   map[string]int
	gaps   map[Gap]bool
}

// NewBuilder returns a builder that adds to p.
func NewBuilder(p *Part) *Builder {
	return &Builder{
		Part: p, seed: maphash.MakeSeed(),
		stacks: map[uint64][]int{}, sets: map[string]int{}, gaps: map[Gap]bool{},
	}
}

// AddStack returns the index of s in Stacks.
func (b *Builder) AddStack(s Stack) int {
	var h maphash.Hash
	h.SetSeed(b.seed)
	for _, f := range s.Frames {
		maphash.WriteComparable(&h, f)
	}
	sum := h.Sum64()
	for _, i := range b.stacks[sum] {
		if b.Stacks[i].Truncated == s.Truncated && slices.Equal(b.Stacks[i].Frames, s.Frames) {
			return i
		}
	}
	b.stacks[sum] = append(b.stacks[sum], len(b.Stacks))
	b.Stacks = append(b.Stacks, s)
	return len(b.Stacks) - 1
}

// AddModuleSet returns the index in ModuleSets of a set of indexes into Modules.
func (b *Builder) AddModuleSet(modules []int) int {
	set := slices.Compact(slices.Sorted(slices.Values(modules)))
	key := fmt.Sprint(set)
	i, ok := b.sets[key]
	if !ok {
		i = len(b.ModuleSets)
		b.sets[key] = i
		b.ModuleSets = append(b.ModuleSets, set)
	}
	return i
}

// AddEnv returns environ as its differences from a similar environment, or as a
// new one. It returns nil for an empty environ.
func (b *Builder) AddEnv(environ []string) *Env {
	if len(environ) == 0 {
		return nil
	}
	environ = normalize(environ)
	for i := len(b.Environments) - 1; i >= max(0, len(b.Environments)-basesTried); i-- {
		if set, unset := difference(b.Environments[i], environ); len(set)+len(unset) <= maxDifferences {
			return &Env{Base: i, Set: set, Unset: unset}
		}
	}
	b.Environments = append(b.Environments, environ)
	return &Env{Base: len(b.Environments) - 1}
}

// AddGap notes that something is missing, unless the same was noted before.
// setting is what to change to have it next time, or "".
func (b *Builder) AddGap(setting, format string, args ...any) {
	gap := Gap{Message: fmt.Sprintf(format, args...), Setting: setting}
	if !b.gaps[gap] {
		b.gaps[gap] = true
		b.Gaps = append(b.Gaps, gap)
	}
}
