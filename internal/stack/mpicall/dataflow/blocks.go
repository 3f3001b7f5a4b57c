package dataflow

import "slices"

// block is a run of instructions that is entered only at its start.
type block struct {
	first, end   int
	from, to     []*block
	order        int // in reverse postorder, from 1
	entry, stray bool
	in, out      *state
	stale        bool
}

// blocksTo returns the blocks on any path to the goals, each of which starts one, in reverse postorder.
func (f *Function) blocksTo(goals []int) (ordered, last []*block) {
	starting := make([]*block, len(f.instructions))
	start := func(i int) *block {
		if starting[i] == nil {
			starting[i] = &block{first: i, stale: true}
		}
		return starting[i]
	}
	roots := []*block{start(f.entry)}
	roots[0].entry = true
	for _, i := range f.strays {
		roots = append(roots, start(i))
		start(i).stray = true
	}
	for _, i := range goals {
		last = append(last, start(i))
	}
	for i, targets := range f.jumps {
		if f.fallsThrough(i) {
			start(i + 1)
		}
		for _, to := range targets {
			start(to)
		}
	}
	for _, b := range starting {
		if b == nil {
			continue
		}
		i := b.first
		for f.fallsThrough(i) && starting[i+1] == nil {
			i++
		}
		if b.end = i + 1; f.fallsThrough(i) {
			b.to = append(b.to, starting[i+1])
		}
		for _, to := range f.jumps[i] {
			b.to = append(b.to, starting[to])
		}
		for _, to := range b.to {
			to.from = append(to.from, b)
		}
	}

	leads := map[*block]bool{}
	postorder(last, func(b *block) []*block { return b.from }, func(b *block) { leads[b] = true })
	idle := func(b *block) bool { return !leads[b] }
	postorder(slices.DeleteFunc(roots, idle), func(b *block) []*block {
		b.to = slices.DeleteFunc(b.to, idle)
		return b.to
	}, func(b *block) { ordered = append(ordered, b) })
	slices.Reverse(ordered)
	for i, b := range ordered {
		b.order = i + 1
	}
	return ordered, last
}

func postorder(roots []*block, next func(*block) []*block, visit func(*block)) {
	type visiting struct {
		block *block
		rest  []*block
	}
	seen := map[*block]bool{}
	for path := []visiting{{nil, roots}}; len(path) > 0; {
		top := &path[len(path)-1]
		if len(top.rest) == 0 {
			if path = path[:len(path)-1]; top.block != nil {
				visit(top.block)
			}
			continue
		}
		b := top.rest[0]
		if top.rest = top.rest[1:]; !seen[b] {
			seen[b] = true
			path = append(path, visiting{b, next(b)})
		}
	}
}
