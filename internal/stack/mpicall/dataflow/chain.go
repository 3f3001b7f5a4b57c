package dataflow

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// Memory reads four or eight bytes of a process. The result is Reread unless they never change.
type Memory func(address uint64, size int) Number

// Frame is a function that has not returned, or that has left by a tail call.
type Frame struct {
	Summary   *Summary // nil if its code cannot be followed
	Bias      uint64
	Registers procstate.Registers // those that are known; none after a tail call
	EntrySP   uint64              // where its return address lies, or 0
	Left      bool                // by a tail call, so its slots are gone
	// KeepsCopies says that nothing changes the objects into which the function has written its arguments.
	KeepsCopies bool
	// KeepsSpills says to use slots that look like the compiler's copies of the arguments, even where a
	// pointer might reach them. clang puts those among the variables. What they hold counts as Reread.
	KeepsSpills bool
	// Guessed means that the next frame called through a pointer. It may have called
	// another function, which changed the arguments and then jumped to this one.
	Guessed bool
}

// Chain is a run of frames, innermost first, each called by the next.
type Chain struct {
	frames []frame
	memory Memory
	budget int
}

type frame struct {
	Frame
	known  map[symbol]Number
	linked bool // its arguments are those that the next frame passed
}

// dwarfNumbers is indexed by register.
var dwarfNumbers = [numRegisters]int{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15}

// NewChain reads the registers and stack slots of the frames.
func NewChain(frames []Frame, memory Memory) *Chain {
	c := &Chain{memory: memory}
	for i, f := range frames {
		c.frames = append(c.frames, frame{Frame: f})
		if f.Summary != nil && !c.observe(&c.frames[i]) {
			c.frames[i].Summary, c.frames[i].known = nil, nil
		}
	}
	for i := range len(frames) - 1 {
		c.frames[i].linked = !frames[i].Guessed && c.frames[i+1].Summary != nil
	}
	for i := range len(frames) - 1 {
		callee, caller := &c.frames[i], &c.frames[i+1]
		if callee.linked = callee.linked || caller.Summary != nil && c.confirms(i); !callee.linked {
			continue
		}
		for n, passed := range caller.Summary.arguments {
			if passed != nil && passed.symbol > bias {
				caller.learn(*passed, callee.known[argumentSymbol(n)])
			}
		}
	}
	return c
}

func (f *frame) learn(v value, n Number) bool {
	f.known[v.symbol] = f.known[v.symbol].Merge(n.symbolOf(v))
	return !f.known[v.symbol].Disputed
}

// observe reports whether the frame is as its summary says. If it is not, a path was missed or the memory is damaged.
func (c *Chain) observe(f *frame) bool {
	f.known = map[symbol]Number{zero: NewNumber(0, 8), bias: NewNumber(f.Bias, 8)}
	if f.EntrySP != 0 {
		f.known[entrySP] = NewNumber(f.EntrySP, 8)
	}
	for r, v := range f.Summary.registers {
		if bits, ok := f.Registers.Get(dwarfNumbers[r]); ok && !f.learn(v, NewNumber(bits, 8)) {
			return false
		}
	}
	slots := f.Summary.private
	if f.KeepsCopies {
		slots = slices.Concat(slots, f.Summary.copies)
	}
	for _, x := range slots {
		n := c.readSlot(f, x)
		if n.Reread = false; !f.learn(x.value, n) {
			return false
		}
	}
	if f.KeepsSpills {
		for _, x := range f.Summary.spills {
			f.learn(x.value, c.readSlot(f, x))
		}
	}
	return true
}

func (c *Chain) readSlot(f *frame, x slot) Number {
	if address, ok := f.known[x.at.symbol].of(x.at).Get(8); ok && !f.Left {
		return c.memory(address, int(x.size))
	}
	return Number{}
}

// confirms reports whether a frame's arguments bear out a guess at its caller: none differs from
// what was passed, and one that is the same could not be so by chance.
func (c *Chain) confirms(i int) (confirmed bool) {
	for n, passed := range c.frames[i+1].Summary.arguments {
		if passed == nil {
			continue
		}
		c.budget = maxEvaluations
		inner, outer := c.frames[i].known[argumentSymbol(n)], c.evaluate(i+1, *passed, false)
		if inner.Reread, outer.Reread = false, false; inner.Merge(outer).Disputed {
			return false
		}
		const small = 1 << 16
		confirmed = confirmed || inner.size > 0 && outer.size > 0 && uint32(inner.bits)+small > 2*small
	}
	return confirmed
}

const maxEvaluations = 256

// Argument returns the nth integer argument with which frame i was entered. It assumes that this
// call has not changed the variables from which its own arguments were read.
func (c *Chain) Argument(i, n int) Number {
	c.budget = maxEvaluations
	return c.frames[i].known[argumentSymbol(n)].Merge(c.passed(i, n, true))
}

func (c *Chain) passed(i, n int, quiet bool) Number {
	if c.frames[i].linked {
		if v := c.frames[i+1].Summary.arguments[n]; v != nil {
			return c.evaluate(i+1, *v, quiet)
		}
	}
	return Number{}
}

// evaluate merges all the sources of a value in frame i. quiet says that
// the frames which that one called have written only to their private slots.
func (c *Chain) evaluate(i int, v value, quiet bool) Number {
	f := &c.frames[i]
	n := f.known[v.symbol]
	if c.budget--; c.budget < 0 || v.symbol <= bias {
		return n.of(v)
	}
	for _, x := range f.Summary.exposed {
		if quiet && x.value.symbol == v.symbol {
			n = n.Merge(c.readSlot(f, x).symbolOf(x.value))
		}
	}
	switch d := f.Summary.definitions[v.symbol]; d.op {
	case opaque:
		if argument := slices.Index(argumentSymbols, v.symbol); argument >= 0 {
			n = n.Merge(c.passed(i, argument, quiet && f.Summary.memory == value{symbol: entryMemory}))
		}
	case load:
		pointer := c.evaluate(i, d.a, quiet)
		if address, ok := pointer.Get(8); ok {
			if read := c.memory(address, int(d.size)); !read.Reread || quiet && d.b == f.Summary.memory {
				read.Reread = read.Reread || pointer.Reread
				n = n.Merge(read)
			}
		}
	default:
		n = n.Merge(d.calculate(c.evaluate(i, d.a, quiet), c.evaluate(i, d.b, quiet)))
	}
	return n.of(v)
}

var argumentSymbols = func() (all []symbol) {
	for n := range Arguments {
		all = append(all, argumentSymbol(n))
	}
	return all
}()
