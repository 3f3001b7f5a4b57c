package mpicall

import (
	"errors"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/mpicall/dataflow"
	"github.com/jobcrash/jobcrash/internal/stack/mpiobject"
)

// arguments turns the numbers that a call was given into its operations.
type arguments struct {
	signature
	library *mpiobject.Library
	memory  dataflow.Memory
	// undisturbed reports whether variables that are read again can be believed.
	undisturbed func() bool
	chain       *dataflow.Chain
	levels      []level // C's comes first
	missing     error   // why the first value that says who is awaited was left out
}

var (
	errLost     = errors.New("the registers and the memory that were kept no longer hold them")
	errDisputed = errors.New("their copies in registers and memory disagree")
	errInvalid  = errors.New("the values found are not valid")
	errRequests = errors.New("the call's requests could not be read")
)

func (a *arguments) miss(err error) {
	if a.missing == nil {
		a.missing = err
	}
}

// merged reads a parameter at every level. size gives its bytes at one, and convert makes a Fortran value comparable with C's.
func (a *arguments) merged(position int, size func(level) int, convert func(dataflow.Number) dataflow.Number) (n dataflow.Number) {
	for _, l := range a.levels {
		passed := a.chain.Argument(l.frame, position)
		if l.Fortran {
			address, ok := passed.Get(8)
			if !ok {
				continue
			}
			read := a.memory(address, size(l))
			doubtful := passed.Reread || read.Reread
			passed = convert(read)
			passed.Reread = doubtful
		}
		n = n.Merge(passed)
	}
	return a.believed(n)
}

func (a *arguments) believed(n dataflow.Number) dataflow.Number {
	if _, known := n.Get(4); known && n.Reread && !a.undisturbed() {
		return dataflow.Number{}
	}
	return n
}

// get returns the parameter of a name, or else of that name with a prefix. The error is nil if the call has none.
func (a *arguments) get(prefix, name string, size int, read func(position int) dataflow.Number) (bits uint64, ok bool, err error) {
	var all dataflow.Number
	for position, p := range a.parameters {
		if p != name && p != prefix+name {
			continue
		}
		n := read(position)
		if _, known := n.Get(size); !known && !n.Disputed {
			return 0, false, errLost
		}
		if all = all.Merge(n); all.Disputed {
			return 0, false, errDisputed
		}
	}
	bits, ok = all.Get(size)
	return bits, ok, nil
}

func four(level) int                              { return 4 }
func unchanged(n dataflow.Number) dataflow.Number { return n }

func (a *arguments) integer(prefix, name string) (int32, bool, error) {
	bits, ok, err := a.get(prefix, name, 4, func(position int) dataflow.Number { return a.merged(position, four, unchanged).Low() })
	return int32(bits), ok, err
}

func (a *arguments) handle(prefix, name string, kind mpiobject.Kind) (uint64, bool, error) {
	size := a.library.HandleSize()
	return a.get(prefix, name, size, func(position int) dataflow.Number {
		n := a.merged(position, four, func(n dataflow.Number) dataflow.Number {
			if bits, ok := n.Get(4); ok {
				if handle, ok := a.library.FromFortran(kind, int32(bits)); ok {
					return dataflow.NewNumber(handle, size)
				}
			}
			return dataflow.Number{}
		})
		if size == 4 {
			return n.Low()
		}
		return n
	})
}

func (a *arguments) count(prefix string) *int64 {
	if len(a.levels) == 0 || slices.ContainsFunc(a.levels, func(l level) bool { return l.Large != a.levels[0].Large }) {
		return nil
	}
	if !a.levels[0].Large {
		if n, ok, _ := a.integer(prefix, "count"); ok && n >= 0 {
			return new(int64(n))
		}
		return nil
	}
	bits, ok, _ := a.get(prefix, "count", 8, func(position int) dataflow.Number {
		return a.merged(position, func(level) int { return 8 }, unchanged)
	})
	if !ok || int64(bits) < 0 {
		return nil
	}
	return new(int64(bits))
}
