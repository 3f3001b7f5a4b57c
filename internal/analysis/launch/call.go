package launch

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Call is the call in which a rank was, as a report shows it. A value that is not known is left out.
type Call struct {
	Function string `json:"function"`
	// Operation is the call's first receive, or else its first operation.
	Operation
	// Operations has them all, if there are several.
	Operations []Operation `json:"operations,omitempty"`
	Partial    bool        `json:"partial,omitempty"`
}

// Operation is archive.Operation with its communicator named.
type Operation struct {
	Kind         string `json:"kind,omitempty"`
	Peer         *int   `json:"peer,omitempty"`
	WorldPeer    *int   `json:"world_peer,omitempty"`
	Root         *int   `json:"root,omitempty"`
	Tag          *int   `json:"tag,omitempty"`
	Count        *int64 `json:"count,omitempty"`
	Datatype     string `json:"datatype,omitempty"`
	Communicator string `json:"communicator,omitempty"`
}

// ShownCall returns r.Call as a report shows it, or nil.
func (r *Rank) ShownCall() *Call {
	c := r.Call
	if c == nil {
		return nil
	}
	all := make([]Operation, len(c.Operations))
	for i, o := range c.Operations {
		all[i] = Operation{o.Kind, o.Peer, o.WorldPeer, o.Root, o.Tag, o.Count, o.Datatype, CommunicatorName(o.Communicator)}
		if r.Launch.Workers && all[i].Communicator == archive.CommWorld {
			all[i].Communicator = ""
		}
	}
	shown := &Call{Function: c.Function, Partial: c.Partial}
	if len(all) > 0 {
		shown.Operation = cmp.Or(lists.Find(all, func(o Operation) bool { return o.Kind == archive.Receive }), all[0])
	}
	if len(all) > 1 {
		shown.Operations = all
	}
	return shown
}

// CommonCall returns the function that all the ranks were in, or "".
func CommonCall(ranks []*Rank) string {
	if len(ranks) == 0 || slices.ContainsFunc(ranks, func(r *Rank) bool { return r.Call == nil || r.Call.Function != ranks[0].Call.Function }) {
		return ""
	}
	return ranks[0].Call.Function
}

// CommunicatorName returns the name of a predefined communicator, the handle of another, or "".
func CommunicatorName(c *archive.Communicator) string {
	switch {
	case c == nil:
		return ""
	case c.Name == "" && c.Handle != 0:
		return fmt.Sprintf("%#x", c.Handle)
	}
	return c.Name
}

// threadCalls is where the threads of a rank were when it was last seen. Ranks that were alike share one.
type threadCalls struct {
	// own has the thread that matters, in the snapshots that may have its call, the likelier first.
	own    [2]threadCall
	others []threadCall
}

type threadCall struct {
	stack *backtrace.Stack
	call  *archive.Call
}

// readCalls returns like if that is the same.
func (r *Rank) readCalls(like *threadCalls) *threadCalls {
	in := func(s *archive.Snapshot) threadCall {
		if s != nil {
			if t := lists.Find(s.Threads, func(t archive.Thread) bool { return t.ID == r.thread }); t.Call != nil {
				return threadCall{r.Node.Stack(t), t.Call}
			}
		}
		return threadCall{}
	}
	last := lastSnapshot(r.Process())
	own, others := [2]threadCall{in(last)}, make([]threadCall, 0, 8)
	if r.Told {
		told := &r.Process().Snapshots[r.told]
		if own[1] = in(told); last == nil || last.StillSince.IsZero() || last.StillSince.After(told.Time) {
			slices.Reverse(own[:])
		}
	}
	for i := 0; last != nil && i < len(last.Threads); i++ {
		if t := last.Threads[i]; t.ID != r.thread {
			others = append(others, threadCall{r.Node.Stack(t), t.Call})
		}
	}
	if like != nil && like.own == own && slices.Equal(like.others, others) {
		return like
	}
	return &threadCalls{own, append([]threadCall(nil), others...)}
}

// Calls yields the stack of each of the rank's threads when it was last seen, with the MPI call that the
// thread was in, or nil. The one that matters is first. In an old archive, a call has only its name.
func (r *Rank) Calls() iter.Seq2[*backtrace.Stack, *archive.Call] {
	return func(yield func(*backtrace.Stack, *archive.Call) bool) {
		if !yield(r.Stack, r.Node.callOf(r.Stack, r.storedCall())) {
			return
		}
		for _, t := range r.calls.others {
			if !yield(t.stack, r.Node.callOf(t.stack, t.call)) {
				return
			}
		}
	}
}

func (n *Node) callOf(s *backtrace.Stack, stored *archive.Call) *archive.Call {
	if stored != nil || s.Call == "" {
		return stored
	}
	named := lists.Find(n.named, func(c *archive.Call) bool { return c.Function == s.Call })
	if named == nil {
		const kept = 8
		named = &archive.Call{Function: s.Call}
		n.named = append(n.named[max(0, len(n.named)-kept):], named)
	}
	return named
}

// storedCall finds the call that goes with r.Stack. A rank that was told to end may have gone on to another since.
func (r *Rank) storedCall() *archive.Call {
	for _, t := range r.calls.own {
		if t.call != nil && r.Stack != backtrace.None && (!r.Told || t.stack.Position(false) == r.Stack.Position(false)) {
			return t.call
		}
	}
	return nil
}
