package archive

// A block of numbers is stored in pieces, since one array may end and another begin within it.
// Each piece has a header, and then streams of bytes that are alike.
const (
	headerSize = 8
	maxPieces  = 64
	groupSize  = 64 // the length of a piece of numbers is a multiple of this, which a shuffle needs
)

// What a piece is taken to hold.
const (
	kindBytes = iota
	kindWords
	kindIndexes
)

// A model says how a piece is turned into streams.
type model struct {
	kind      int
	predictor // of words
}

func (m model) header(length int) []byte {
	return le.AppendUint32([]byte{byte(m.kind), byte(m.width), byte(m.order), byte(m.lag)}, uint32(length))
}

// maxPiecesSize is the most that the pieces of a block can take. An index of four bytes may need five.
func maxPiecesSize(size int) int { return size + size/4 + maxPieces*headerSize }

// joinPieces returns the block of that size which the pieces hold, or nil.
func joinPieces(in []byte, size int) []byte {
	data := make([]byte, size)
	left := data
	for range maxPieces {
		if len(in) < headerSize {
			break
		}
		m, length := model{int(in[0]), predictor{int(in[1]), int(in[2]), int(in[3])}}, le.Uint32(in[4:])
		if length > uint32(len(left)) {
			return nil
		}
		var ok bool
		if in, ok = m.join(left[:length], in[headerSize:]); !ok {
			return nil
		}
		left = left[length:]
	}
	if len(left) > 0 || len(in) > 0 {
		return nil
	}
	return data
}

// join fills a piece from the streams at the start of in, and returns what follows them.
func (m model) join(piece, in []byte) (rest []byte, ok bool) {
	switch {
	case m.kind != kindBytes && (len(piece)%groupSize != 0 || len(piece) > pieceSize):
		return nil, false
	case m.kind == kindIndexes:
		return joinIndexes(piece, in)
	case len(in) < len(piece):
		return nil, false
	case m.kind == kindBytes:
		copy(piece, in)
	case m.kind == kindWords && (m.width == 4 || m.width == 8) && (m.order == 0 || m.order <= 2 && m.lag >= 1 && m.lag <= maxLag):
		m.predictor.join(piece, in[:len(piece)])
	default:
		return nil, false
	}
	return in[len(piece):], true
}

// splitter holds what one thread needs to turn pieces into streams.
type splitter struct {
	errors, planes [pieceSize]byte
	streams        [8][]byte
	indexes        indexSplitter
}

// split returns the streams of a piece of numbers, which last until the next call.
func (s *splitter) split(m model, piece []byte) [][]byte {
	if m.kind == kindIndexes {
		return s.indexes.split(piece)
	}
	if m.order > 0 {
		m.subtract(s.errors[:], piece)
		piece = s.errors[:len(piece)]
	}
	if m.width == 4 {
		shuffle4(s.planes[:], piece)
	} else {
		shuffle8(s.planes[:], piece)
	}
	length := len(piece) / m.width
	for i := range m.width {
		s.streams[i] = s.planes[i*length:][:length]
	}
	return s.streams[:m.width]
}
