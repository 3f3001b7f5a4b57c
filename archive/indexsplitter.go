package archive

import "math/bits"

// indexSplitter holds what one thread needs to turn indexes into streams. It makes several passes,
// since most indexes follow a cursor and need no distance or difference.
type indexSplitter struct {
	history indexHistory
	seen    [maxIndexes]places
	others  [maxIndexes]uint16
	long    [maxIndexes]uint32
	buffers [len(indexStreams{})][maxIndexes]byte
	streams indexStreams
}

// split returns the streams for data, which last until the next call.
func (s *indexSplitter) split(data []byte) [][]byte {
	seen, tokens := s.seen[:len(data)/4], s.buffers[0][:len(data)/4]
	s.history.noteAll(seen, data)
	follow(tokens, seen)

	distances, long := s.describe(offCursors(&s.others, tokens), data)
	s.streams[0], s.streams[1] = tokens, distances
	for plane := range 4 {
		buffer, n := s.buffers[2+plane][:len(long)], uint(0)
		for i, d := range long {
			buffer[i], s.long[n%maxIndexes] = byte(d), d>>8
			n += bit(d > 0xff)
		}
		s.streams[2+plane], long = buffer, s.long[:n]
	}
	return s.streams[:]
}

// describe settles the tokens that refer to neither cursor, and returns their distances and long differences.
func (s *indexSplitter) describe(others []uint16, data []byte) (distances []byte, long []uint32) {
	var backs, longs uint
	for _, other := range others {
		i := uint(other) % maxIndexes
		index := le.Uint32(data[4*i : 4*i+4])
		if i > 0 {
			index -= le.Uint32(data[4*i-4 : 4*i])
		}
		d := uint(zigzag(int64(int32(index))))
		token := pick(d < 256-tokenShort, tokenShort+d, tokenLong+uint(bits.Len(d|1)-1)/8)
		token = pick(s.buffers[0][i] == tokenBack, tokenBack, token)
		// Each is written in any case, and overwritten if the token does not need it.
		s.buffers[0][i], s.buffers[1][backs%maxIndexes], s.long[longs%maxIndexes] = byte(token), byte(i-s.seen[i].last()), uint32(d)
		backs += bit(token == tokenBack)
		longs += bit(token-tokenLong < 4)
	}
	return s.buffers[1][:backs], s.long[:longs]
}

// follow writes the token of each index that can be copied, and tokenLong for the others.
func follow(tokens []byte, seen []places) {
	tokens = tokens[:len(seen)]
	cursor, after := uint(1), uint(1)
	for i, p := range seen {
		last, earlier := p.last(), p.earlier()
		ahead, beyond := min(last-cursor, earlier-cursor), min(last-after, earlier-after)
		token := pick(last > 0, tokenBack+bit(uint(i)-last >= 256), tokenLong)
		token = pick(beyond < tokenBack-tokenAfter, tokenAfter+beyond, token)
		after = pick(last > 0, last+1, after)
		cursor = pick(ahead < tokenAfter, cursor+ahead+1, pick(token <= tokenBack, after, cursor))
		tokens[i] = byte(pick(ahead < tokenAfter, ahead, token))
	}
}

// offCursors lists the tokens that refer to neither cursor.
func offCursors(list *[maxIndexes]uint16, tokens []byte) []uint16 {
	n := uint(0)
	for i, token := range tokens {
		list[n%maxIndexes] = uint16(i)
		n += bit(token >= tokenBack)
	}
	return list[:n]
}
