package debuginfo

import (
	"sort"

	"github.com/jobcrash/jobcrash/internal/stack/symbols/cursor"
)

const maxRows = 2 << 20

// Opcodes of a line program that move the address, file or line.
const (
	lineExtended     = 0
	lineCopy         = 1
	lineAdvancePC    = 2
	lineAdvanceLine  = 3
	lineSetFile      = 4
	lineConstAddPC   = 8
	lineFixedAdvance = 9

	lineEndSequence = 1 // these two follow lineExtended
	lineSetAddress  = 2
)

type lineRow struct {
	address    uint64
	file, line uint32
}

// lineTable maps one unit's addresses to source lines.
type lineTable struct {
	fileTable
	sequences [][]lineRow
	spans     []span // sorted, owned by sequences
	rows      int
	err       error
}

// lineHeader has the constants that a line program is decoded with.
type lineHeader struct {
	instruction uint64
	lineBase    int8
	lineRange   uint8
	operands    []byte // how many each standard opcode takes
}

func (u *unit) lineTable() *lineTable {
	if u.lines != nil {
		return u.lines
	}
	t := new(lineTable)
	if u.root.has(lineOffset) {
		offset := u.root.values[lineOffset].number
		if err := t.read(u, offset); err != nil {
			t.err = damaged("line table", offset, err)
		}
	}
	u.lines = t
	if d := u.data; u.kept && !d.budget.Take(len(t.record)+16*t.rows+48*len(t.spans)+24*len(t.files)) {
		delete(d.units, u.offset)
		u.kept, d.recent = false, [2]*unit{u, d.recent[0]}
	}
	return t
}

func (t *lineTable) read(u *unit, offset uint64) error {
	record, whole := u.data.line.Record(offset)
	if !whole {
		return errShort
	}
	c := cursor.New(record)
	var e encoding
	_, e.offsetSize = c.Length()
	if e.version = c.U16(); e.version < 2 || e.version > 5 {
		return errVersion
	}
	if e.version == 5 {
		c.Skip(2) // sizes of an address and a segment selector
	}
	program := c.Uint(e.offsetSize)
	program += c.Pos()
	h := lineHeader{instruction: uint64(c.U8())}
	if e.version >= 4 {
		c.Skip(1) // operations in an instruction, for VLIW machines
	}
	c.Skip(1) // whether rows start as statements, which matters only to breakpoints
	h.lineBase, h.lineRange = int8(c.U8()), c.U8()
	h.operands = c.Bytes(uint64(c.U8()) - 1)

	t.unit, t.record = u, record
	if !t.readFiles(c, e) || h.lineRange == 0 {
		return errEntry
	}
	c.Seek(program)
	t.run(c, h)
	sortSpans(t.spans)
	if c.Short() || c.Left() > 0 {
		return errShort
	}
	return nil
}

func (t *lineTable) run(c *cursor.Cursor, h lineHeader) {
	var rows []lineRow
	state, special := lineRow{file: 1, line: 1}, uint8(len(h.operands)+1)
	emit := func() {
		// Of several rows at one address, the last describes the instruction there.
		if n := len(rows); n > 0 && rows[n-1].address == state.address {
			rows = rows[:n-1]
		}
		rows = append(rows, state)
	}
	for c.Left() > 0 && t.rows+len(rows) < maxRows {
		switch op := c.U8(); {
		case op >= special:
			state.address += uint64((op-special)/h.lineRange) * h.instruction
			state.line += uint32(int32(h.lineBase) + int32((op-special)%h.lineRange))
			emit()
		case op == lineCopy:
			emit()
		case op == lineAdvancePC:
			state.address += c.ULEB() * h.instruction
		case op == lineAdvanceLine:
			state.line += uint32(c.SLEB())
		case op == lineSetFile:
			state.file = uint32(c.ULEB())
		case op == lineConstAddPC:
			state.address += uint64((255-special)/h.lineRange) * h.instruction
		case op == lineFixedAdvance:
			state.address += c.Uint(2)
		case op == lineExtended:
			switch operands := cursor.New(c.Bytes(c.ULEB())); operands.U8() {
			case lineSetAddress:
				state.address = operands.U64()
			case lineEndSequence:
				t.addSequence(rows, state.address)
				rows, state = rows[:0], lineRow{file: 1, line: 1}
			}
		default:
			for range h.operands[op-1] {
				c.ULEB()
			}
		}
	}
}

func (t *lineTable) addSequence(rows []lineRow, end uint64) {
	if len(rows) == 0 {
		return
	}
	if s := (span{rows[0].address, end, uint64(len(t.sequences))}); s.live() {
		t.spans, t.sequences = append(t.spans, s), append(t.sequences, append([]lineRow(nil), rows...))
		t.rows += len(rows)
	}
}

func (t *lineTable) find(address uint64) (file string, line int) {
	s, ok := search(t.spans, address)
	if !ok {
		return "", 0
	}
	rows := t.sequences[s.owner]
	row := rows[max(sort.Search(len(rows), func(i int) bool { return rows[i].address > address })-1, 0)]
	return t.file(uint64(row.file)), int(row.line & (1<<31 - 1))
}
