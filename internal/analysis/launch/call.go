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

// ShowCall sets r.Call.
func (r *Rank) ShowCall(c *archive.Call) {
	all := make([]Operation, len(c.Operations))
	for i, o := range c.Operations {
		all[i] = Operation{o.Kind, o.Peer, o.WorldPeer, o.Root, o.Tag, o.Count, o.Datatype, CommunicatorName(o.Communicator)}
		if r.Launch.Workers && all[i].Communicator == archive.CommWorld {
			all[i].Communicator = ""
		}
	}
	r.Call = &Call{Function: c.Function, Partial: c.Partial}
	if len(all) > 0 {
		r.Call.Operation = cmp.Or(lists.Find(all, func(o Operation) bool { return o.Kind == archive.Receive }), all[0])
	}
	if len(all) > 1 {
		r.Call.Operations = all
	}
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

// Calls yields the stack of each of the rank's threads when it was last seen, with the MPI call that the
// thread was in, or nil. The one that matters is first. In an old archive, a call has only its name.
func (r *Rank) Calls() iter.Seq2[*backtrace.Stack, *archive.Call] {
	return func(yield func(*backtrace.Stack, *archive.Call) bool) {
		last := lastSnapshot(r.Process)
		if !yield(r.Stack, callOf(r.Stack, r.storedCall(last))) || last == nil {
			return
		}
		for _, t := range last.Threads {
			if s := r.Node.Stack(t); t.ID != r.thread && !yield(s, callOf(s, t.Call)) {
				return
			}
		}
	}
}

func callOf(s *backtrace.Stack, stored *archive.Call) *archive.Call {
	if stored == nil && s.Call != "" {
		return &archive.Call{Function: s.Call}
	}
	return stored
}

// storedCall finds the call that goes with r.Stack. A rank that was told to end may have gone on to another since.
func (r *Rank) storedCall(last *archive.Snapshot) *archive.Call {
	in := func(s *archive.Snapshot) *archive.Call {
		if s == nil || r.Stack == backtrace.None {
			return nil
		}
		t := lists.Find(s.Threads, func(t archive.Thread) bool { return t.ID == r.thread })
		if t.Call != nil && r.Told && r.Node.Stack(t).Position(false) != r.Stack.Position(false) {
			return nil
		}
		return t.Call
	}
	if r.told != nil && (last == nil || last.StillSince.IsZero() || last.StillSince.After(r.told.Time)) {
		return cmp.Or(in(r.told), in(last))
	}
	return cmp.Or(in(last), in(r.told))
}
