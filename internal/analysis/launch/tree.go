package launch

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Branch is a call that some ranks were in, with the calls that they had made from it.
type Branch struct {
	Frame    backtrace.Frame
	Ranks    []*Rank
	Ended    []*Rank // those of Ranks for which it is the innermost call
	Repeats  int     // at most how often it was on a stack in a row
	Origin   bool    // an origin is among Ranks
	Children []*Branch

	index         map[branchKey]*Branch
	groups, ended [][]*Rank // what Ranks and Ended are joined from
}

// Frames that stand for none.
var (
	truncatedFrame = backtrace.Frame{Function: "(outer frames missing)"}
	absentFrame    = backtrace.Frame{Function: "(no stack)"}
	exitedFrame    = backtrace.Frame{Function: "(exited)"}
)

// branchKey leaves out the offset of a named frame: ranks on one line are in one place.
type branchKey struct {
	name, file string
	line       int
}

func keyOf(f *backtrace.Frame) branchKey { return branchKey{f.Name(), f.File, f.Line} }

// Tree merges the stacks of ranks, outermost frame first. Unless full, it keeps
// only the application's frames and the calls that they made. The root has no frame.
func Tree(ranks []*Rank, full bool) *Branch {
	groups := lists.GroupBy(ranks, func(r *Rank) *backtrace.Stack { return r.Stack })
	root, paths := &Branch{}, map[backtrace.Likeness][]backtrace.Frame{}
	whole := map[branchKey][][]backtrace.Frame{} // by innermost frame
	for _, truncated := range []bool{false, true} {
		for _, same := range groups {
			s := same[0].Stack
			if s.Truncated != truncated {
				continue
			}
			path, known := paths[s.Likeness()]
			if !known {
				path = slices.Clip(s.Path(full))
				paths[s.Likeness()] = path
			}
			if len(path) == 0 {
				path = []backtrace.Frame{absentFrame}
				if same[0].How == Exited {
					path[0] = exitedFrame
				}
			} else if innermost := keyOf(&path[len(path)-1]); truncated {
				path = complete(path, whole[innermost])
			} else if len(whole[innermost]) < maxCompletions {
				whole[innermost] = append(whole[innermost], path)
			}
			root.add(path, same)
		}
	}
	root.join(nil)
	root.sort()
	return root
}

const maxCompletions = 64

// complete returns the one whole path that ends as a truncated path does. If
// there is none, or several, the outer frames stay unknown.
func complete(path []backtrace.Frame, candidates [][]backtrace.Frame) []backtrace.Frame {
	same := func(a, b []backtrace.Frame) bool {
		return slices.EqualFunc(a, b, func(f, g backtrace.Frame) bool { return keyOf(&f) == keyOf(&g) })
	}
	var found []backtrace.Frame
	for _, c := range candidates {
		if len(c) < len(path) || !same(c[len(c)-len(path):], path) {
			continue
		}
		if found != nil && !same(found, c) {
			found = nil
			break
		}
		found = c
	}
	if found == nil {
		return append([]backtrace.Frame{truncatedFrame}, path...)
	}
	return found
}

func (b *Branch) add(path []backtrace.Frame, ranks []*Rank) {
	origin := slices.ContainsFunc(ranks, func(r *Rank) bool { return r.Role == RoleOrigin })
	b.groups = append(b.groups, ranks)
	for i := 0; i < len(path); {
		key, repeats := keyOf(&path[i]), 0
		child := b.index[key]
		if child == nil {
			if b.index == nil {
				b.index = map[branchKey]*Branch{}
			}
			child = &Branch{Frame: path[i]}
			b.index[key], b.Children = child, append(b.Children, child)
		}
		for ; i < len(path) && keyOf(&path[i]) == key; i++ {
			repeats += 1 + path[i].Skipped
		}
		b = child
		b.groups, b.Repeats, b.Origin = append(b.groups, ranks), max(b.Repeats, repeats), b.Origin || origin
	}
	b.ended = append(b.ended, ranks)
}

// join sets Ranks and Ended. Calls that have the same ranks share one list.
func (b *Branch) join(parent *Branch) {
	if parent != nil && len(parent.groups) == len(b.groups) {
		b.Ranks = parent.Ranks
	} else {
		b.Ranks = slices.Concat(b.groups...)
	}
	if b.Ended = b.Ranks; len(b.ended) < len(b.groups) {
		b.Ended = slices.Concat(b.ended...)
	}
	for _, child := range b.Children {
		child.join(b)
	}
}

// sort puts the origin first, and then the larger groups.
func (b *Branch) sort() {
	slices.SortStableFunc(b.Children, func(x, y *Branch) int {
		if x.Origin && !y.Origin {
			return -1
		} else if y.Origin && !x.Origin {
			return 1
		}
		return cmp.Compare(len(y.Ranks), len(x.Ranks))
	})
	for _, child := range b.Children {
		child.sort()
	}
}
