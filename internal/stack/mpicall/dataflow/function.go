package dataflow

import (
	"cmp"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// Function is the code that can run between an entry and the return from it, apart from what it calls.
type Function struct {
	code         Code
	entry        int
	instructions []instruction // range by range
	ranges       []span
	jumps        map[int][]int // by instruction, other than to the next
	noReturn     map[int]bool
	// strays are reached in ways that the code does not show, as an exception's handler is.
	strays []int
	exits  []Exit
	edges  int
	// searched counts the instructions and entries that were looked at for the sake of jump tables.
	searched int
}

// span is a decoded Range.
type span struct {
	start, end   uint64
	first, count int
}

// Exit is a tail call.
type Exit struct {
	Site uint64
	Target
}

// Decode finds the paths through the function that starts at entry.
func Decode(code Code, entry uint64) (*Function, error) {
	f := &Function{code: code, jumps: map[int][]int{}, noReturn: map[int]bool{}}
	if depth, ok := code.Depth(entry); !ok || depth != 0 {
		return nil, ErrNoFunction
	}
	var err error
	if f.entry, err = f.load(entry); err != nil {
		return nil, err
	}
	reached := map[int]bool{}
	if err := f.explore(f.entry, reached); err != nil {
		return nil, err
	}
	for i := 0; i < len(f.instructions); i++ {
		if in := &f.instructions[i]; !reached[i] && in.op != x86asm.NOP && !in.traps() && !in.isPadding() {
			f.strays = append(f.strays, i)
			if err := f.explore(i, reached); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

// Exits returns the function's tail calls.
func (f *Function) Exits() []Exit { return f.exits }

// Size counts the function's instructions.
func (f *Function) Size() int { return len(f.instructions) }

// Holds reports whether an instruction of the function starts at an address.
func (f *Function) Holds(address uint64) bool {
	i, ok := f.covering(address)
	return ok && f.instructions[i].address == address
}

// CallSite returns the address of the function's call that returns to an address.
func (f *Function) CallSite(returnAddress uint64) (uint64, bool) {
	if i, ok := f.covering(returnAddress - 1); ok {
		in := &f.instructions[i]
		return in.address, in.op == x86asm.CALL && in.next() == returnAddress
	}
	return 0, false
}

func (f *Function) covering(address uint64) (int, bool) {
	for _, r := range f.ranges {
		if r.start <= address && address < r.end {
			i, exact := slices.BinarySearchFunc(f.instructions[r.first:r.first+r.count], address, func(in instruction, a uint64) int {
				return cmp.Compare(in.address, a)
			})
			if !exact {
				i--
			}
			return r.first + i, true
		}
	}
	return 0, false
}

// load returns the instruction at an address, and decodes its range if that is new.
func (f *Function) load(address uint64) (int, error) {
	if _, ok := f.covering(address); !ok {
		if err := f.addRange(address); err != nil {
			return 0, err
		}
	}
	i, ok := f.covering(address)
	if !ok || f.instructions[i].address != address {
		return 0, ErrUndecodable
	}
	return i, nil
}

func (f *Function) addRange(address uint64) error {
	start, end, ok := f.code.Range(address)
	if !ok || address < start || address >= end {
		return ErrNoFunction
	}
	size := end - start
	for _, r := range f.ranges {
		size = min(size, maxCodeBytes+1) + r.end - r.start
	}
	if size > maxCodeBytes || len(f.ranges) == maxRanges {
		return ErrTooLarge
	}
	code, first := f.code.Read(start, int(end-start)), len(f.instructions)
	for at := start; at < end; {
		in, ok := decode(code[at-start:], at)
		if !ok {
			f.instructions = f.instructions[:first]
			return ErrUndecodable
		}
		if n := len(f.instructions); n > first && f.instructions[n-1].op == x86asm.LEA && in.op == x86asm.ADD &&
			in.args[0] == f.instructions[n-1].args[0] && in.args[0].size == 8 && in.args[1].kind == immediate {
			f.instructions[n-1].later = int32(in.args[1].number)
		}
		f.instructions, at = append(f.instructions, in), in.next()
	}
	f.ranges = append(f.ranges, span{start, end, first, len(f.instructions) - first})
	return nil
}

func (f *Function) explore(from int, reached map[int]bool) error {
	for work := []int{from}; len(work) > 0; {
		i := work[len(work)-1]
		for work = work[:len(work)-1]; !reached[i]; i++ {
			reached[i] = true
			if err := f.connect(i); err != nil {
				return err
			}
			if f.edges += len(f.jumps[i]); f.edges > maxEdges || f.searched > maxSearched {
				return ErrTooLarge
			}
			if work = append(work, f.jumps[i]...); !f.fallsThrough(i) {
				break
			}
		}
	}
	return nil
}

// connect finds where an instruction leads.
func (f *Function) connect(i int) error {
	in := f.instructions[i]
	if in.op == x86asm.CALL && f.code.Returns(in.target()) == Never {
		f.noReturn[i] = true
	}
	if !in.jumps() {
		return nil
	}
	target := in.target()
	if _, known := f.covering(target.Address); !known {
		if target.Address == 0 {
			if f.jumps[i] = f.switchTargets(i); len(f.jumps[i]) > 0 {
				return nil
			}
		}
		if f.leaves(in.address, target) {
			f.exits = append(f.exits, Exit{in.address, target})
			return nil
		}
		if target.Address == 0 {
			return ErrUnknownJump
		}
	}
	to, err := f.load(target.Address)
	f.jumps[i] = []int{to}
	return err
}

// leaves tells a tail call from a jump to another part of the same function.
func (f *Function) leaves(site uint64, target Target) bool {
	if depth, ok := f.code.Depth(site); !ok || depth != 0 {
		return false
	}
	start, _, ok := f.code.Range(target.Address)
	return target.Address == 0 || !ok || start == target.Address || ThroughStub(f.code, target).Slot != 0
}

func (f *Function) fallsThrough(i int) bool {
	in := &f.instructions[i]
	return in.op != x86asm.JMP && in.op != x86asm.RET && !in.traps() && !f.noReturn[i] &&
		i+1 < len(f.instructions) && f.instructions[i+1].address == in.next()
}

func (in *instruction) traps() bool {
	return in.op == x86asm.UD2 || in.op == x86asm.UD1 || in.op == x86asm.HLT || in.op == x86asm.INT
}

func (in *instruction) isPadding() bool { return in.op == x86asm.XCHG && in.args[0] == in.args[1] }

func (in *instruction) jumps() bool {
	switch in.op {
	case x86asm.JMP, x86asm.JA, x86asm.JAE, x86asm.JB, x86asm.JBE, x86asm.JE, x86asm.JNE, x86asm.JG, x86asm.JGE, x86asm.JL, x86asm.JLE,
		x86asm.JO, x86asm.JNO, x86asm.JP, x86asm.JNP, x86asm.JS, x86asm.JNS, x86asm.JECXZ, x86asm.JRCXZ,
		x86asm.LOOP, x86asm.LOOPE, x86asm.LOOPNE, x86asm.XBEGIN:
		return true
	}
	return false
}
