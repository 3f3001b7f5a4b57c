package archive

import (
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The encodings of a block, by their place in encodings.
const (
	encodingRaw = iota
	encodingZstd
)

var encodings = []string{encodingRaw: "raw", encodingZstd: "zstd"}

// The options are constant and valid, so neither constructor can fail.
var (
	blockEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(blockSize), zstd.WithEncoderConcurrency(1))
		return e
	})
	blockDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBlockSize))
		return d
	})
)

// encodeBlock returns data as it is to be stored, in buffer or in data itself.
func encodeBlock(buffer, data []byte) (encoding int, stored []byte) {
	if stored = blockEncoder().EncodeAll(data, buffer[:0]); len(stored) < len(data) {
		return encodingZstd, stored
	}
	return encodingRaw, data
}

func decodeBlock(encoding string, stored []byte, size int64) ([]byte, error) {
	switch encoding {
	case encodings[encodingRaw]:
		return stored, nil
	case encodings[encodingZstd]:
		return blockDecoder().DecodeAll(stored, make([]byte, 0, size))
	}
	return nil, fmt.Errorf("%w: it uses the encoding %q; upgrade jobcrash", ErrNewerFormat, encoding)
}

func checksum(stored []byte) int64 {
	return int64(crc32.Checksum(stored, crc32.MakeTable(crc32.Castagnoli)))
}
