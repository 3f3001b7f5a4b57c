package archive

import "github.com/klauspost/compress/zstd"

const (
	pieceSize = 128 << 10
	minPiece  = 32 << 10 // less is not worth a choice
)

// blockEncoder holds what one thread needs to encode blocks.
type blockEncoder struct {
	thorough *zstd.Encoder
	frames   frameEncoder
	chooser  chooser
	trial    []byte
}

func newBlockEncoder() *blockEncoder {
	encoder := func(level zstd.EncoderLevel) *zstd.Encoder {
		// Without entropy coding of literals, what has no repeats would be stored as it is.
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(blockSize), zstd.WithEncoderConcurrency(1))
		return e // the options are constant and valid
	}
	return &blockEncoder{thorough: encoder(zstd.SpeedDefault), frames: frameEncoder{fast: encoder(zstd.SpeedFastest)}}
}

// encode returns data as it is to be stored, in buffer or in data itself.
func (e *blockEncoder) encode(buffer, data []byte) (encoding int, stored []byte) {
	stored = buffer[:0]
	done := 0
	// Neighbouring pieces that are not numbers become one, so that zstd finds the repeats between them.
	bytesUpTo := func(end int) {
		if end > done {
			stored = e.frames.fast.EncodeAll(data[done:end], appendRawFrame(stored, model{kind: kindBytes}.header(end-done)))
		}
	}
	var last choice
	var recurring float64 // bytes
	noise := len(data) >= minPiece
	for at := 0; at+minPiece <= len(data); at += pieceSize {
		piece := data[at : at+min(pieceSize, (len(data)-at)/groupSize*groupSize)]
		last = e.chooser.choose(piece, last)
		if noise = noise && last.share > noiseShare; last.kind == kindBytes {
			continue
		}
		bytesUpTo(at)
		stored, done = e.appendNumbers(stored, last.model, piece), at+len(piece)
		recurring += last.recurring * float64(len(piece))
	}
	switch {
	case done > 0:
		encoding = encodingPieces
		bytesUpTo(len(data))
		// Numbers with few values, such as rounded decimals, recur far more often in a block than a piece shows.
		if len(stored) > len(data)/3 && recurring > float64(len(data))/5 {
			if e.trial = e.thorough.EncodeAll(data, e.trial[:0]); len(e.trial) < len(stored) {
				encoding, stored = encodingZstd, append(stored[:0], e.trial...)
			}
		}
	case noise && withoutRepeats(data) == len(data):
		return encodingRaw, data
	default:
		encoding, stored = encodingZstd, e.thorough.EncodeAll(data, stored)
	}
	if len(stored) >= len(data) {
		return encodingRaw, data
	}
	return encoding, stored
}

func (e *blockEncoder) appendNumbers(stored []byte, m model, piece []byte) []byte {
	stored = appendRawFrame(stored, m.header(len(piece)))
	for _, stream := range e.chooser.split(m, piece) {
		stored = e.frames.append(stored, stream)
	}
	return stored
}
