package dataflow

// Number is what is known of a value in a process. The zero Number knows nothing.
type Number struct {
	bits uint64
	size uint8 // how many of its lower bytes are known
	// Reread means that it rests on memory which another thread may have changed since the call.
	Reread bool
	// Disputed means that its sources disagree. Nothing of it is then known.
	Disputed bool
}

// NewNumber returns a number of four or eight bytes.
func NewNumber(bits uint64, size int) Number { return Number{bits: bits, size: uint8(size)} }

// Get returns the lower four bytes, or all eight.
func (n Number) Get(size int) (uint64, bool) {
	if size == 4 {
		return uint64(uint32(n.bits)), n.size >= 4
	}
	return n.bits, n.size == 8
}

// Merge joins two sources of one value. If only one is Reread, a difference shows that its memory has changed.
func (n Number) Merge(o Number) Number {
	if n.size < o.size {
		n, o = o, n
	}
	a, _ := n.Get(int(o.size))
	b, _ := o.Get(int(o.size))
	switch {
	case n.Disputed || o.Disputed || o.size > 0 && a != b && n.Reread == o.Reread:
		return Number{Disputed: true}
	case o.size == 0:
	case a == b:
		n.Reread = n.Reread && o.Reread
	case n.Reread:
		return o
	}
	return n
}

// of returns the number of a value, given that of its symbol.
func (n Number) of(v value) Number {
	n.bits += uint64(v.offset)
	switch {
	case n.size == 0 || v.upper == whole:
	case v.upper == zeros:
		n.bits, n.size = uint64(uint32(n.bits)), 8
	case v.upper == signs:
		n.bits, n.size = uint64(int32(n.bits)), 8
	default:
		n.size = 4
	}
	return n
}

// symbolOf is the inverse of of.
func (n Number) symbolOf(v value) Number {
	if n.bits -= uint64(v.offset); v.upper != whole {
		n.size = min(n.size, 4)
	}
	return n
}

func calculate(op operation, a, b Number) Number {
	n := Number{size: min(a.size, b.size), Reread: a.Reread || b.Reread}
	switch op {
	case add:
		n.bits = a.bits + b.bits
	case subtract:
		n.bits = a.bits - b.bits
	case multiply:
		n.bits = a.bits * b.bits
	case and:
		n.bits = a.bits & b.bits
	case or:
		n.bits = a.bits | b.bits
	case xor:
		n.bits = a.bits ^ b.bits
	}
	return n
}

// Low forgets the upper half, which means nothing in an argument of four bytes.
func (n Number) Low() Number {
	n.size = min(n.size, 4)
	return n
}
