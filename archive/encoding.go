package archive

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// encoding is a way to store a block: a filter that makes numbers compressible,
// and then zstd.
type encoding struct {
	name           string
	filter, revert func(dst, src []byte)
}

// The first two have no filter.
const (
	encodingRaw = iota
	encodingZstd
)

var encodings = []encoding{
	encodingRaw:  {name: "raw"},
	encodingZstd: {name: "zstd"},
	{"shuffle8-zstd", func(dst, src []byte) { shuffle8(dst, src, false) }, func(dst, src []byte) { unshuffle8(dst, src, false) }},
	{"delta8-zstd", func(dst, src []byte) { shuffle8(dst, src, true) }, func(dst, src []byte) { unshuffle8(dst, src, true) }},
	{"shuffle4-zstd", shuffle4, unshuffle4},
}

// blockEncoder holds what one thread needs to encode blocks.
type blockEncoder struct {
	plain, filtered *zstd.Encoder
	scratch, sample []byte
}

func newBlockEncoder() *blockEncoder {
	encoder := func(level zstd.EncoderLevel) *zstd.Encoder {
		// Without entropy coding of literals, noisy numbers would be stored as they are.
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(blockSize), zstd.WithEncoderConcurrency(1))
		return e // the options are constant and valid
	}
	return &blockEncoder{plain: encoder(zstd.SpeedDefault), filtered: encoder(zstd.SpeedFastest), scratch: make([]byte, blockSize)}
}

// encode returns data as it is to be stored, in buffer or in data itself.
func (e *blockEncoder) encode(buffer, data []byte) (encoding int, stored []byte) {
	encoding = e.choose(buffer, data)
	if stored = e.compress(encoding, buffer, data); len(stored) < len(data) {
		return encoding, stored
	}
	return encodingRaw, data
}

func (e *blockEncoder) compress(encoding int, buffer, data []byte) []byte {
	if filter := encodings[encoding].filter; filter != nil {
		filter(e.scratch[:len(data)], data)
		return e.filtered.EncodeAll(e.scratch[:len(data)], buffer[:0])
	}
	return e.plain.EncodeAll(data, buffer[:0])
}

// choose tries each encoding on a sample. A filter enlarges what is not numbers,
// and hides repeats that lie further apart than a sample shows, so it must win clearly.
func (e *blockEncoder) choose(buffer, data []byte) int {
	const pieces, piece = 4, 4 << 10
	if len(data) < 4*pieces*piece {
		return encodingZstd
	}
	e.sample = e.sample[:0]
	for i := range pieces {
		start := (2*i + 1) * len(data) / (2 * pieces) &^ 7
		e.sample = append(e.sample, data[start:start+piece]...)
	}
	best, least := encodingZstd, len(e.compress(encodingZstd, buffer, e.sample))*97/100
	if least < len(e.sample)/8 {
		return best
	}
	for i := encodingZstd + 1; i < len(encodings); i++ {
		if size := e.estimate(i, buffer); size < least {
			best, least = i, size
		}
	}
	return best
}

// estimate compresses the sample's planes apart, as zstd does those of a whole block.
func (e *blockEncoder) estimate(encoding int, buffer []byte) (size int) {
	const planes, frameOverhead = 8, 40
	filtered := e.scratch[:len(e.sample)]
	encodings[encoding].filter(filtered, e.sample)
	for plane := range slices.Chunk(filtered, len(filtered)/planes) {
		n := len(e.filtered.EncodeAll(plane, buffer[:0]))
		size += min(len(plane), max(0, n-frameOverhead))
	}
	return size
}

var blockDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBlockSize)) // the option is constant and valid
	return d
})

func decodeBlock(name string, stored []byte, size int64) ([]byte, error) {
	i := slices.IndexFunc(encodings, func(e encoding) bool { return e.name == name })
	if i < 0 {
		return nil, fmt.Errorf("%w: it uses the encoding %q; upgrade jobcrash", ErrNewerFormat, name)
	} else if i == encodingRaw {
		return stored, nil
	}
	data, err := blockDecoder().DecodeAll(stored, make([]byte, 0, size))
	if err != nil || encodings[i].revert == nil {
		return data, err
	}
	reverted := make([]byte, len(data))
	encodings[i].revert(reverted, data)
	return reverted, nil
}

func checksum(stored []byte) int64 {
	return int64(crc32.Checksum(stored, crc32.MakeTable(crc32.Castagnoli)))
}
