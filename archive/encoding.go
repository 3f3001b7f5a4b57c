package archive

import (
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The encodings of a block that are written.
const (
	encodingRaw = iota
	encodingZstd
	encodingPieces
)

var encodingNames = []string{encodingRaw: "raw", encodingZstd: "zstd", encodingPieces: "pieces-zstd"}

// wholeBlockPredictors are the encodings of numbers in format 1, which are only read.
var wholeBlockPredictors = map[string]predictor{
	"shuffle4-zstd": {width: 4}, "shuffle8-zstd": {width: 8}, "delta8-zstd": {width: 8, order: 1, lag: 1},
}

var blockDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*MaxBlockSize), zstd.WithDecodeAllCapLimit(true))
	return d // the options are constant and valid
})

// filteredBuffers hold a block between zstd and its predictors.
var filteredBuffers = sync.Pool{New: func() any { return new([]byte) }}

// decodeBlock returns exactly size bytes, or an error.
func decodeBlock(name string, stored []byte, size int) (data []byte, err error) {
	inflate := func(buffer *[]byte, most int) ([]byte, error) {
		const slack = 64 // lets the decoder copy in long strides
		if cap(*buffer) < most+slack {
			*buffer = make([]byte, most+slack)
		}
		return blockDecoder().DecodeAll(stored, (*buffer)[:0:most+slack])
	}
	filtered := filteredBuffers.Get().(*[]byte)
	defer filteredBuffers.Put(filtered)
	switch p, isFormat1 := wholeBlockPredictors[name]; {
	case name == encodingNames[encodingRaw]:
		data = stored
	case name == encodingNames[encodingZstd]:
		data, err = inflate(&data, size)
	case name == encodingNames[encodingPieces]:
		var pieces []byte
		if pieces, err = inflate(filtered, maxPiecesSize(size)); err == nil {
			data = joinPieces(pieces, size)
		}
	case isFormat1:
		var planes []byte
		if planes, err = inflate(filtered, size); err == nil {
			data = make([]byte, len(planes))
			p.join(data, planes)
		}
	default:
		return nil, fmt.Errorf("%w: it uses the encoding %q; upgrade jobcrash", ErrNewerFormat, name)
	}
	if err != nil || len(data) != size {
		return nil, fmt.Errorf("%w: it does not decode", ErrDamaged)
	}
	return data, nil
}

func checksum(stored []byte) int64 {
	return int64(crc32.Checksum(stored, crc32.MakeTable(crc32.Castagnoli)))
}
