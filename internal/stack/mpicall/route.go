package mpicall

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/mpicall/dataflow"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// step is one function on the way from a call to the frame that it made.
type step struct {
	stretch
	guessed bool // it was reached through a pointer
}

// These bound the search for the tail calls that lead to one frame.
const (
	maxTailCalls = 4
	maxVisits    = 48
)

// route returns the functions that the call which made frame i has run through, outermost first.
// If the code does not show them, it is the frame's own function, as a guess.
func (t *thread) route(i int) ([]step, error) {
	f := t.frames[i]
	if f.Module == nil {
		return nil, dataflow.ErrNoFunction
	}
	s := search{thread: t, frame: f, seen: map[place]bool{}}
	caller, target := t.callOf(i)
	called, direct := t.resolve(caller, target, f)
	if direct {
		s.from(called, nil)
	}
	if len(s.routes) == 1 && len(s.seen) < maxVisits {
		return s.routes[0], nil
	}

	own := place{module: t.module(f.Module)}
	own.entry, _, _ = own.module.Range(f.Offset)
	last, err := s.arrive(own)
	if err != nil {
		return nil, err
	}
	route := []step{{last, true}}
	if thunk, ok := own.module.thunkTo(own.entry); ok && !direct {
		route = []step{{stretch{place: place{own.module, thunk}, exit: dataflow.Target{Address: own.entry}, left: true}, true}, {last, false}}
	}
	if len(s.routes) == 0 && len(s.throughPointer) == 1 {
		route = append(s.throughPointer[0], route...)
	}
	return route, nil
}

type search struct {
	*thread
	frame          unwind.Frame
	seen           map[place]bool
	routes         [][]step
	throughPointer [][]step // end in a tail call whose target is not known
}

// arrive returns the stretch of a function that ends where the frame is.
func (s *search) arrive(p place) (stretch, error) {
	f, err := s.decoded.function(p)
	if err != nil {
		return stretch{}, err
	}
	site, ok := s.frame.Offset, f.Holds(s.frame.Offset)
	if !interrupted(s.frame) {
		site, ok = f.CallSite(s.frame.Offset + 1)
	}
	if !ok || p.module.Module != s.frame.Module {
		return stretch{}, dataflow.ErrNoFunction
	}
	return stretch{place: p, site: site}, nil
}

func (s *search) from(p place, before []step) {
	if len(s.seen) >= maxVisits {
		return
	}
	s.seen[p] = true
	if last, err := s.arrive(p); err == nil {
		s.routes = append(s.routes, append(slices.Clone(before), step{stretch: last}))
		return
	}
	f, err := s.decoded.function(p)
	if err != nil || len(before) == maxTailCalls {
		return
	}
	tried := map[dataflow.Target]bool{}
	for _, exit := range f.Exits() {
		if tried[exit.Target] {
			continue
		}
		tried[exit.Target] = true
		route := append(slices.Clone(before), step{stretch: stretch{place: p, exit: exit.Target, left: true}})
		target := dataflow.ThroughStub(p.module, exit.Target)
		if next, ok := s.resolve(p.module, target, s.frame); ok && len(s.routes) < 2 {
			s.from(next, route)
		} else if target.Address == 0 && p.module.imported(target.Slot) == "" {
			s.throughPointer = append(s.throughPointer, route)
		}
	}
}

// resolve finds a call's target. It does not read the GOT, which a sample lacks, and it
// looks for an imported function only where the frame is and in the MPI libraries.
func (t *thread) resolve(from *module, target dataflow.Target, f unwind.Frame) (place, bool) {
	if target.Slot == 0 {
		return place{from, target.Address}, target.Address != 0
	}
	name := from.imported(target.Slot)
	if name == "" {
		return place{}, false
	}
	if address, ok := t.module(f.Module).exports(name); ok {
		return place{t.module(f.Module), address}, true
	}
	for _, loaded := range t.space.Modules() {
		if m := t.module(loaded.Module); m.runtime {
			if address, ok := m.exports(name); ok {
				return place{m, address}, true
			}
		}
	}
	return place{}, false
}

func (m *module) exports(name string) (uint64, bool) {
	if !m.Mentions(name) { // which searches less
		return 0, false
	}
	address, _, ok := m.Symbol(name)
	return address, ok
}

// thunkTo returns the one MPI call that does nothing but jump to an address, as most of Intel's do.
func (m *module) thunkTo(address uint64) (uint64, bool) {
	if !m.runtime || len(m.FunctionNames(address)) > 0 {
		return 0, false
	}
	if m.thunks == nil {
		m.thunks = map[uint64]uint64{}
		for name := range signatures() {
			if entry, ok := m.exports(name); ok {
				to := dataflow.JumpAt(m, entry)
				if _, shared := m.thunks[to]; shared {
					entry = 0
				}
				m.thunks[to] = entry
			}
		}
	}
	return m.thunks[address], m.thunks[address] != 0
}
