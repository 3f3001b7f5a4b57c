// Package pickle reads the plain data in one of Python's pickles. Python's own reader calls whatever
// function a pickle names. This one knows no opcode that names or calls anything, and refuses them all.
package pickle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// List is a list or a tuple. It is a pointer since a pickle may refer to a list before it has filled it.
type List struct{ Items []any }

// Dict is a dictionary whose keys are strings.
type Dict = map[string]any

// maxValues bounds the memory that a pickle takes, to about 200 MB. A value that is referred to
// again is not copied, so the result may hold cycles.
const maxValues = 4 << 20

var errDamaged = errors.New("the pickle is damaged")

type machine struct {
	data  []byte
	stack []any
	marks []int
	memo  map[uint64]any
	err   error
}

// Load returns nil, a bool, an int64, a float64, a string, a *List or a Dict.
func Load(data []byte) (any, error) {
	m := &machine{data: data, memo: map[uint64]any{}}
	for values := 0; m.err == nil; values++ {
		if values > maxValues {
			return nil, errors.New("the pickle has too many values")
		}
		switch op := byte(m.unsigned(1)); op {
		case '.': // STOP
			if len(m.stack) != 1 || len(m.marks) > 0 {
				return nil, errDamaged
			}
			return m.stack[0], nil
		case '}': // EMPTY_DICT; a map that holds anything is as large as several values
			m.stack, values = append(m.stack, Dict{}), values+6
		default:
			m.step(op)
		}
	}
	return nil, m.err
}

// step knows the opcodes of protocols 2 to 5 for plain data. The comments give their names in pickletools.
func (m *machine) step(op byte) {
	push := func(v any) { m.stack = append(m.stack, v) }
	switch op {
	case 0x80: // PROTO
		m.take(1)
	case 0x95: // FRAME
		m.take(8)
	case 'N': // NONE
		push(nil)
	case 0x88, 0x89: // NEWTRUE, NEWFALSE
		push(op == 0x88)
	case 'K': // BININT1
		push(int64(m.unsigned(1)))
	case 'M': // BININT2
		push(int64(m.unsigned(2)))
	case 'J': // BININT
		push(m.signed(4))
	case 0x8a: // LONG1
		push(m.signed(m.unsigned(1)))
	case 'G': // BINFLOAT
		var bits [8]byte
		copy(bits[:], m.take(8))
		push(math.Float64frombits(binary.BigEndian.Uint64(bits[:])))
	case 0x8c: // SHORT_BINUNICODE
		push(string(m.take(m.unsigned(1))))
	case 'X': // BINUNICODE
		push(string(m.take(m.unsigned(4))))
	case '(': // MARK
		m.marks = append(m.marks, len(m.stack))
	case ']', ')': // EMPTY_LIST, EMPTY_TUPLE
		push(new(List))
	case 0x85, 0x86, 0x87: // TUPLE1 to TUPLE3
		push(&List{m.pop(int(op - 0x84))})
	case 't': // TUPLE
		push(&List{m.popToMark()})
	case 'a': // APPEND
		m.extend(m.pop(1))
	case 'e': // APPENDS
		m.extend(m.popToMark())
	case 's': // SETITEM
		m.set(m.pop(2))
	case 'u': // SETITEMS
		m.set(m.popToMark())
	case 'q': // BINPUT
		m.memo[m.unsigned(1)] = m.top()
	case 'r': // LONG_BINPUT
		m.memo[m.unsigned(4)] = m.top()
	case 0x94: // MEMOIZE
		m.memo[uint64(len(m.memo))] = m.top()
	case 'h': // BINGET
		push(m.recall(m.unsigned(1)))
	case 'j': // LONG_BINGET
		push(m.recall(m.unsigned(4)))
	default:
		if m.err == nil {
			m.err = fmt.Errorf("the pickle has the opcode %#02x, which is not plain data", op)
		}
	}
}

// check reports ok, and ends the reading if it is false.
func (m *machine) check(ok bool) bool {
	if !ok {
		m.err = errDamaged
	}
	return ok
}

func (m *machine) take(n uint64) (bytes []byte) {
	if m.check(n <= uint64(len(m.data))) {
		bytes, m.data = m.data[:n], m.data[n:]
	}
	return bytes
}

func (m *machine) unsigned(n uint64) uint64 {
	var bytes [8]byte
	m.check(n <= 8)
	copy(bytes[:], m.take(n))
	return binary.LittleEndian.Uint64(bytes[:])
}

func (m *machine) signed(n uint64) int64 {
	unused := 64 - 8*min(n, 8)
	return int64(m.unsigned(n)<<unused) >> unused
}

func (m *machine) top() any {
	if !m.check(len(m.stack) > 0) {
		return nil
	}
	return m.stack[len(m.stack)-1]
}

func (m *machine) pop(n int) (items []any) {
	if rest := len(m.stack) - n; m.check(n >= 0 && rest >= 0) {
		items, m.stack = slices.Clone(m.stack[rest:]), m.stack[:rest]
	}
	return items
}

func (m *machine) popToMark() []any {
	if !m.check(len(m.marks) > 0) {
		return nil
	}
	mark := m.marks[len(m.marks)-1]
	m.marks = m.marks[:len(m.marks)-1]
	return m.pop(len(m.stack) - mark)
}

func (m *machine) extend(items []any) {
	if list, ok := m.top().(*List); m.check(ok) {
		list.Items = append(list.Items, items...)
	}
}

func (m *machine) set(pairs []any) {
	dict, ok := m.top().(Dict)
	if !m.check(ok && len(pairs)%2 == 0) {
		return
	}
	for pair := range slices.Chunk(pairs, 2) {
		// Each use of a key hashes it anew, and one long key may be recalled a million times.
		if key, ok := pair[0].(string); m.check(ok && len(key) <= maxKey) {
			dict[key] = pair[1]
		}
	}
}

const maxKey = 1 << 10

func (m *machine) recall(key uint64) any {
	value, ok := m.memo[key]
	m.check(ok)
	return value
}
