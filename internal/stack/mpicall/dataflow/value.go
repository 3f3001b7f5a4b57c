package dataflow

// symbol stands for a number that only the running program knows: what a place held when the function was
// entered, or what an instruction or a meeting of paths last gave it.
type symbol int32

// The symbols that every function has.
const (
	zero symbol = iota
	bias        // of the module
	// Those that follow are the registers at the entry, and then the words above the return address.
	atEntry
	entrySP       = atEntry + rsp
	onStack       = atEntry + numRegisters
	entryMemory   = onStack + stackArguments
	commonSymbols = entryMemory + 1
)

// Arguments is how many integer arguments of a call are followed.
const Arguments = len(argumentRegisters) + stackArguments

const stackArguments = 10

var argumentRegisters = [...]int{rdi, rsi, rdx, rcx, r8, r9}

func argumentSymbol(n int) symbol {
	if n < len(argumentRegisters) {
		return atEntry + symbol(argumentRegisters[n])
	}
	return onStack + symbol(n-len(argumentRegisters))
}

// upper says what the upper 32 bits of a value are.
type upper uint8

const (
	whole upper = iota // those of the sum, like the lower ones
	zeros
	signs
	garbage
)

// value is a symbol plus a constant.
type value struct {
	symbol symbol
	upper  upper
	offset int64
}

func constant(n int64) value { return value{offset: n} }

// narrow keeps the lower half.
func (v value) narrow(u upper) value {
	switch {
	case v.symbol == zero && u == zeros:
		return constant(int64(uint32(v.offset)))
	case v.symbol == zero && u == signs:
		return constant(int64(int32(v.offset)))
	}
	return value{v.symbol, u, int64(int32(v.offset))}
}

func (v value) plus(n int64) value { return value{v.symbol, v.upper, v.offset + n} }

func (v value) sameLow(w value) bool {
	return v.symbol == w.symbol && int32(v.offset) == int32(w.offset)
}

type operation uint8

const (
	opaque operation = iota
	load             // of size bytes at a, while the memory is in the state b
	add
	subtract
	multiply
	and
	or
	xor
	lowByte // a with the lowest byte b
	// The following look at size bytes of their operands.
	quotient
	remainder
	shiftZeros
	shiftSigns
	equal
	less
)

// definition says how a symbol was computed. Whenever a symbol is still held somewhere, those from
// which it was computed have not been defined anew, because some path reaches them before it.
type definition struct {
	op    operation
	size  uint8
	stack bool // the stack pointer was set to it
	a, b  value
}

// origin names a symbol in the same way on every pass over the function.
type origin struct {
	address uint64
	meeting bool  // of paths, before the instruction
	place   int32 // a register, or one of those below
	slot    value // the address of a slot
}

const (
	placeMemory = numRegisters + iota
	placeSlot
	placeFixed
	placeTemporary // and all that follow
)
