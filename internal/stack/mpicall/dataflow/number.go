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

// Low forgets the upper half, which means nothing in an argument of four bytes.
func (n Number) Low() Number {
	n.size = min(n.size, 4)
	return n
}

// calculate applies a definition to the numbers of its operands.
func (d definition) calculate(a, b Number) Number {
	n := Number{size: min(a.size, b.size), Reread: a.Reread || b.Reread}
	x, y, unsigned := int64(a.bits), int64(b.bits), a.bits
	if d.op >= quotient {
		if n.size < d.size {
			return Number{}
		}
		if n.size = 8; d.size == 4 {
			x, y, unsigned = int64(int32(x)), int64(int32(y)), uint64(uint32(x))
		}
	}
	var result int64
	switch {
	case d.op == add:
		result = x + y
	case d.op == subtract:
		result = x - y
	case d.op == multiply:
		result = x * y
	case d.op == and:
		result = x & y
	case d.op == or:
		result = x | y
	case d.op == xor:
		result = x ^ y
	case d.op == lowByte:
		result = x&^0xff | y
	case d.op == shiftZeros:
		result = int64(unsigned >> b.bits)
	case d.op == shiftSigns:
		result = x >> b.bits
	case d.op == equal && x == y, d.op == less && x < y:
		result = 1
	case d.op == equal, d.op == less:
	case y == 0:
		return Number{}
	case d.op == quotient:
		result = x / y
	default:
		result = x % y
	}
	n.bits = uint64(result)
	return n
}
