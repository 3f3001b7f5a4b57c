package archive

// Neighbour lists, the columns of a sparse matrix and the cells of a mesh are lists of 4-byte indexes.
// Each list is much like an earlier one, with some indexes left out and some added, so zstd finds only
// short matches. Here a cursor follows the earlier list, and each index becomes a token of one byte.
// A token below tokenAfter says how many places after the cursor the index stands.
const (
	tokenAfter = 12 // plus n: it stands n places after a second cursor, which follows wherever an index was last seen
	tokenBack  = 16 // it stands as many places back as the next distance says, plus one
	tokenLong  = 17 // plus n: its difference from the index before it has n+1 bytes, one in each plane
	tokenShort = 21 // plus n: that difference is n
)

const maxIndexes = pieceSize / 4

// indexStreams are the tokens, the distances and the four planes of differences.
type indexStreams [6][]byte

// indexHistory has, for each hash, the last index and the last two places at which it stood, counted from 1.
type indexHistory [1 << 12]uint64

// places are the last two at which an index stood, or 0.
type places uint32

func (p places) last() uint    { return uint(p & 0xffff) }
func (p places) earlier() uint { return uint(p >> 16) }

// note adds an index, and returns where it stood before.
func (h *indexHistory) note(index uint32, place uint) places {
	slot := &h[index*0x9e3779b1>>20]
	before := places(pick(uint32(*slot>>32) == index, uint(*slot), 0))
	*slot = uint64(index)<<32 | uint64(before<<16) | uint64(place)
	return before
}

// noteAll starts anew, and writes to seen where each index of data stood before.
func (h *indexHistory) noteAll(seen []places, data []byte) {
	clear(h[:])
	for i := range seen {
		seen[i] = h.note(le.Uint32(data[4*i:4*i+4]), uint(i+1))
	}
}

// bit and pick compile to code without branches. No CPU can predict what comes next in such a list.
func bit(b bool) uint {
	if b {
		return 1
	}
	return 0
}

func pick(b bool, yes, no uint) uint {
	if b {
		no = yes
	}
	return no
}

// joinIndexes fills data from the streams that lie one after the other at the start of in, and returns the rest.
func joinIndexes(data, in []byte) (rest []byte, ok bool) {
	var counts [256]int
	for _, token := range in[:min(len(in), len(data)/4)] {
		counts[token]++
	}
	var s indexStreams
	lengths := [len(s)]int{len(data) / 4, counts[tokenBack]}
	for top, n := range counts[tokenLong:tokenShort] {
		for plane := range top + 1 {
			lengths[2+plane] += n
		}
	}
	for i, n := range lengths {
		if n > len(in) {
			return nil, false
		}
		s[i], in = in[:n], in[n:]
	}
	var history indexHistory
	var index uint32
	cursor, after := uint(1), uint(1)
	for i, token := range s[0] {
		place, from := uint(i+1), uint(0)
		switch {
		case token < tokenAfter:
			from = cursor + uint(token)
		case token < tokenBack:
			from = after + uint(token-tokenAfter)
		case token == tokenBack:
			from, s[1] = place-1-uint(s[1][0]), s[1][1:]
		case token < tokenShort:
			var d uint64
			for plane := range token - tokenLong + 1 {
				d, s[2+plane] = d|uint64(s[2+plane][0])<<(8*plane), s[2+plane][1:]
			}
			index += uint32(unzigzag(d))
		default:
			index += uint32(unzigzag(uint64(token - tokenShort)))
		}
		if token <= tokenBack {
			if from == 0 || from >= place {
				return nil, false
			}
			index = le.Uint32(data[4*(from-1):])
		}
		le.PutUint32(data[4*i:], index)
		last := history.note(index, place).last()
		after = pick(last > 0, last+1, after)
		cursor = pick(token < tokenAfter, from+1, pick(token <= tokenBack, after, cursor))
	}
	return in, true
}
