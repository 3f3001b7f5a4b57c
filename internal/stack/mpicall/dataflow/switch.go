package dataflow

import (
	"encoding/binary"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

const (
	maxCases  = 1 << 11
	maxTables = 256
	lookBack  = 24 // instructions between the reading of a table and its jump
)

// switchTargets returns the instructions to which a jump through a table may lead, or none if it uses no table.
// A target too many only loses knowledge, while one too few makes it false.
func (f *Function) switchTargets(jump int) []int {
	o := f.instructions[jump].args[0]
	at := jump
	if o.kind == inRegister {
		if at = f.lastWrite(jump, o.base); at < 0 {
			return nil
		}
		o = f.instructions[at].args[1]
	}
	switch in := f.instructions[at]; {
	case (at == jump || in.op == x86asm.MOV) && o.kind == inMemory && o.base == noRegister && o.scale == 8:
		return f.cases(uint64(o.number), 8, nil)
	case at == jump && o.kind == inMemory && o.base == inModule && f.code.Fixed(uint64(o.number)):
		return f.cases(uint64(o.number), 8, []uint64{uint64(o.number) + 8}) // the compiler knew the index
	case in.op == x86asm.ADD && o.kind == inRegister:
		return f.relativeCases(at, in.args[0].base, o.base)
	case in.op == x86asm.LEA && o.base >= 0 && o.index >= 0:
		return f.relativeCases(at, o.base, o.index)
	}
	return nil
}

// lastWrite returns the nearest instruction before i that has a register as its destination, or -1.
func (f *Function) lastWrite(i int, register int8) int {
	for j := i - 1; j >= max(0, i-lookBack) && f.fallsThrough(j); j-- {
		if in := &f.instructions[j]; in.args[0].kind == inRegister && in.args[0].base == register && !in.onlyReads() {
			return j
		}
	}
	return -1
}

// relativeCases reads a table of distances from its own start. The instruction at sum adds the two from registers.
func (f *Function) relativeCases(sum int, registers ...int8) []int {
	var named []uint64
	f.searched += len(f.instructions)
	for i := range f.instructions {
		if address, ok := f.instructions[i].takesAddress(); ok {
			named = append(named, address)
		}
	}
	slices.Sort(named)
	named = slices.Compact(named)
	for _, r := range registers {
		if at := f.lastWrite(sum, r); at >= 0 {
			if address, ok := f.instructions[at].takesAddress(); ok {
				return f.cases(address, 4, named)
			}
		}
	}
	// The table's address was loaded ahead of a loop, so it may be any that the function names.
	if len(named) > maxTables {
		return nil
	}
	var all []int
	for _, address := range named {
		all = append(all, f.cases(address, 4, named)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (in *instruction) takesAddress() (uint64, bool) {
	return uint64(in.args[1].number), in.op == x86asm.LEA && in.args[1].base == inModule
}

// cases reads a table until other data begins, or an entry leads to no instruction of the function.
func (f *Function) cases(table uint64, size int, named []uint64) (targets []int) {
	length := uint64(maxCases * size)
	if i, _ := slices.BinarySearch(named, table+1); i < len(named) {
		length = min(length, named[i]-table)
	}
	for entry := range slices.Chunk(f.code.Read(table, int(length)), size) {
		if f.searched++; len(entry) < size {
			break
		}
		address := table + uint64(int32(binary.LittleEndian.Uint32(entry)))
		if size == 8 {
			address = binary.LittleEndian.Uint64(entry)
		}
		if _, known := f.covering(address); !known && !f.isSplitOff(address) {
			// A case that cannot occur is given the end of the function.
			if slices.ContainsFunc(f.ranges, func(r span) bool { return r.end == address }) {
				continue
			}
			break
		}
		i, err := f.load(address)
		if err != nil {
			break
		}
		targets = append(targets, i)
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// isSplitOff reports whether an address is in a range that begins with a frame already made.
func (f *Function) isSplitOff(address uint64) bool {
	start, _, ok := f.code.Range(address)
	if !ok {
		return false
	}
	depth, constant := f.code.Depth(start)
	return !constant || depth != 0
}
