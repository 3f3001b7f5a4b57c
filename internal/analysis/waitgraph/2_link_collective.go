package waitgraph

import (
	"slices"

	"github.com/jobcrash/jobcrash/archive"
)

// A collective is a call that ranks make together.
type collective struct {
	function string
	comm     *communicator
	root     int
}

// maxGroups is how many different collectives on one communicator get edges of their own.
// Were each rank to name itself as the root, there would be as many as ranks.
const maxGroups = 4

func collectiveOf(n *node, o operation) collective {
	return collective{n.call.Function, o.comm, o.root}
}

// mayBeIn reports whether nothing shows that the rank is not in c. With several threads in calls, the function is not kept.
func (n *node) mayBeIn(c collective) bool {
	return slices.ContainsFunc(n.with(unknown), func(o operation) bool {
		return o.kind == archive.Collective && (n.call.Function == c.function || n.mode == anyOf) && o.comm.mayBe(c.comm) &&
			(o.root == c.root || o.root == unknown || c.root == unknown)
	})
}

func (l *linker) waitInCollective(n *node, o operation) wait {
	c := collectiveOf(n, o)
	if n.mode == anyOf {
		return wait{hidden: true, doubt: n.because(hasSeveralCalls)}
	}
	w, known := l.collectives[c]
	if !known {
		w = l.linkCollective(c, n.mode)
		l.collectives[c] = w
	}
	return w
}

func (l *linker) linkCollective(c collective, m mode) wait {
	if !c.comm.hasMembers() {
		// The ranks that are in it may be all its members. One alone would not have had to wait.
		w, in := wait{on: l.anyOf(nil), hidden: true}, 0
		others := l.inFunction[c.function]
		for _, n := range others[:min(len(others), maxCompared)] {
			if n.mayBeIn(c) {
				in++
			}
		}
		if in > 1 || len(others) > maxCompared {
			w.doubt = freedom{-1, unreadCall}
		}
		return w
	}
	if c.comm.groups++; c.comm.groups > maxGroups {
		return wait{on: l.anyOf(c.comm)}
	}
	var missing []*node
	for _, rank := range c.comm.members.ranks {
		if n := l.ranks[rank]; !n.mayBeIn(c) {
			missing = append(missing, n)
		}
	}
	if missing == nil {
		return wait{}
	}
	h := l.newHub(missing)
	if m == meets {
		h.need = int32(len(missing))
	}
	return wait{on: h}
}
