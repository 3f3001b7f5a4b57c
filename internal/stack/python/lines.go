package python

// Each function here returns the line of the instruction at an offset, or 0 if it has none.
// It also reports whether the table decided that before its end, so that the start of a table will do.

// findInSteps decodes the table of 3.9. Each pair of bytes says how far on the line changes, and by how much.
func findInSteps(table []byte, line int, offset int64) (int, bool) {
	for ; len(table) >= 2 && offset >= int64(table[0]); table = table[2:] {
		offset, line = offset-int64(table[0]), line+int(int8(table[1]))
	}
	return line, len(table) >= 2
}

// findInRanges decodes the table of 3.10. Each pair of bytes is the length of a range, and the change of line at its start.
func findInRanges(table []byte, line int, offset int64) (int, bool) {
	const noLine = -128
	for ; len(table) >= 2; table = table[2:] {
		change := int(int8(table[1]))
		if change != noLine {
			line += change
		}
		if offset -= int64(table[0]); offset < 0 {
			if change == noLine {
				return 0, true
			}
			return line, true
		}
	}
	return 0, false
}

// findInLocations decodes the table of 3.11 and later. Each entry covers up to eight instructions
// and begins with the only byte that has the top bit set. Its form says how the
// line changes; the rest is columns.
func findInLocations(table []byte, line int, offset int64) (int, bool) {
	const oneLine, noColumns, long, noLocation = 10, 13, 14, 15
	for i, b := range table {
		if b&0x80 == 0 {
			continue
		}
		form := int(b >> 3 & 15)
		switch {
		case form == noColumns || form == long:
			line += signedVarint(table[i+1:])
		case form >= oneLine && form < noColumns:
			line += form - oneLine
		}
		if offset -= int64(b&7+1) * instructionSize; offset < 0 {
			if form == noLocation {
				return 0, true
			}
			return line, len(table)-i > longestVarint
		}
	}
	return 0, false
}

const longestVarint = 6

// signedVarint reads six bits a byte, the lowest first. The lowest bit is the sign.
func signedVarint(data []byte) int {
	value := 0
	for i, b := range data[:min(len(data), longestVarint)] {
		if value |= int(b&63) << (6 * i); b&64 == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
