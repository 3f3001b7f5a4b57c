package archive

import "math/bits"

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

// note adds an index, and returns the last two places at which it stood before, or 0.
func (h *indexHistory) note(index uint32, place uint) (last, earlier uint) {
	slot := &h[index*0x9e3779b1>>20]
	places := uint32(*slot) & -uint32(bit(uint32(*slot>>32) == index))
	*slot = uint64(index)<<32 | uint64(places<<16) | uint64(place)
	return uint(places & 0xffff), uint(places >> 16)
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

// indexSplitter holds what one thread needs to turn indexes into streams.
type indexSplitter struct {
	history indexHistory
	buffers [len(indexStreams{})][maxIndexes]byte
	long    [maxIndexes]uint32
	streams indexStreams
}

// split returns the streams for data, which last until the next call.
func (s *indexSplitter) split(data []byte) [][]byte {
	clear(s.history[:])
	var previous uint32
	var place, distances, longs uint
	cursor, after := uint(1), uint(1)
	for ; len(data) >= 4; data = data[4:] {
		index := le.Uint32(data)
		last, earlier := s.history.note(index, place+1)
		ahead, beyond, back := min(last-cursor, earlier-cursor), min(last-after, earlier-after), place-last
		d := uint(zigzag(int64(int32(index - previous))))

		token := pick(d < 256-tokenShort, tokenShort+d, tokenLong+uint(bits.Len(d)-1)/8)
		token = pick(bit(back < 256)&bit(last > 0) > 0, tokenBack, token)
		token = pick(beyond < tokenBack-tokenAfter, tokenAfter+beyond, token)
		token = pick(ahead < tokenAfter, ahead, token)
		cursor = pick(token < tokenAfter, cursor+ahead+1, pick(token <= tokenBack, last+1, cursor))
		after = pick(last > 0, last+1, after)

		// Each is written in any case, and overwritten if the token does not need it.
		s.buffers[0][place%maxIndexes], s.buffers[1][distances%maxIndexes], s.long[longs%maxIndexes] = byte(token), byte(back), uint32(d)
		place, previous = place+1, index
		distances += bit(token == tokenBack)
		longs += bit(token-tokenLong < 4)
	}
	s.streams[0], s.streams[1] = s.buffers[0][:place], s.buffers[1][:distances]
	for plane := range 4 {
		buffer, n := &s.buffers[2+plane], uint(0)
		for _, d := range s.long[:longs] {
			d >>= 8 * plane
			buffer[n%maxIndexes], n = byte(d), n+bit(d > 0)
		}
		s.streams[2+plane] = buffer[:n]
	}
	return s.streams[:]
}

// joinIndexes fills data from the streams that lie one after the other at the start of in, and returns the rest.
func joinIndexes(data, in []byte) (rest []byte, ok bool) {
	var s indexStreams
	lengths := [len(s)]int{len(data) / 4}
	for _, token := range in[:min(len(in), lengths[0])] {
		if token == tokenBack {
			lengths[1]++
		} else if token >= tokenLong && token < tokenShort {
			for plane := range token - tokenLong + 1 {
				lengths[2+plane]++
			}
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
		last, _ := history.note(index, place)
		after = pick(last > 0, last+1, after)
		cursor = pick(token < tokenAfter, from+1, pick(token <= tokenBack, after, cursor))
	}
	return in, true
}
