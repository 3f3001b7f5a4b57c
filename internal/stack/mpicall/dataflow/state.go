package dataflow

import (
	"cmp"
	"math"
	"slices"
)

// state is what holds on every path to an instruction.
type state struct {
	registers [numRegisters]value
	slots     []slot // sorted
	// copies are the places where the function has written one of its arguments, and nothing else since. Other code may have.
	copies []slot
	// memory changes with each write that a pointer could see.
	memory value
	// exposed has, for each area of the stack, the lowest offset whose address was taken. The size
	// of the object there is not known, so a pointer may reach all that lies above it.
	exposed [numAreas]int64
}

// slot is four or eight bytes of the stack.
type slot struct {
	at    value
	size  int64
	value value
	aged  bool // a call has been made since it was written
}

const (
	locals   = iota
	incoming // arguments
	moved    // below where the stack pointer was aligned, or moved by a variable amount
	numAreas
)

func areaOf(at value) int {
	switch {
	case at.symbol != entrySP:
		return moved
	case at.offset > 0:
		return incoming
	}
	return locals
}

func entryState() *state {
	s := &state{memory: value{symbol: entryMemory}, exposed: [numAreas]int64{math.MaxInt64, math.MaxInt64, 0}}
	for r := range s.registers {
		s.registers[r].symbol = atEntry + symbol(r)
	}
	for n := range stackArguments {
		s.slots = append(s.slots, slot{at: value{symbol: entrySP, offset: 8 + 8*int64(n)}, size: 8, value: value{symbol: onStack + symbol(n)}})
	}
	return s
}

func (s *state) clone() *state {
	c := *s
	c.slots, c.copies = slices.Clone(s.slots), slices.Clone(s.copies)
	return &c
}

func (s *state) equal(t *state) bool {
	return t != nil && s.registers == t.registers && s.memory == t.memory && s.exposed == t.exposed &&
		slices.Equal(s.slots, t.slots) && slices.Equal(s.copies, t.copies)
}

func (s *state) expose(at value) {
	s.exposed[areaOf(at)] = min(s.exposed[areaOf(at)], at.offset)
}

func (s *state) isExposed(at value, size int64) bool { return at.offset+size > s.exposed[areaOf(at)] }

func (s *state) find(at value) (int, bool) {
	return slices.BinarySearchFunc(s.slots, at, func(x slot, at value) int {
		if x.at.symbol != at.symbol {
			return cmp.Compare(x.at.symbol, at.symbol)
		}
		return cmp.Compare(x.at.offset, at.offset)
	})
}

func (s *state) forget(gone func(slot) bool) { s.slots = slices.DeleteFunc(s.slots, gone) }

func overlapping(at value, size int64) func(slot) bool {
	return func(x slot) bool {
		return x.at.symbol == at.symbol && x.at.offset < at.offset+size && at.offset < x.at.offset+x.size
	}
}

// put records a slot in the place of those that it overlaps.
func (s *state) put(at value, size int64, v value) {
	s.forget(overlapping(at, size))
	if size == 4 {
		v = v.narrow(garbage)
	}
	// The last few places are kept for the arguments of calls.
	sp := s.registers[rsp]
	if len(s.slots) < maxSlots-stackArguments || len(s.slots) < maxSlots && at.symbol == sp.symbol && at.offset-sp.offset < 8*stackArguments {
		i, _ := s.find(at)
		s.slots = slices.Insert(s.slots, i, slot{at: at, size: size, value: v})
	}
}
