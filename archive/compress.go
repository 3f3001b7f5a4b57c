package archive

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
)

const methodZstd = zstd.ZipMethodWinZip

var (
	compressZstd   = zstd.ZipCompressor(zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(4<<20))
	decompressZstd = zstd.ZipDecompressor(zstd.WithDecoderMaxWindow(32 << 20))
)

// compressor is zstd, padded so as to stay within MaxExpansion: a real binary
// may hold a gigabyte of zeros, and must not be taken for a bomb.
type compressor struct {
	countingWriter // into zstd
	zstd           io.Closer
	out            *countingWriter
}

func newCompressor(w io.Writer) (io.WriteCloser, error) {
	out := &countingWriter{w: w}
	z, err := compressZstd(out)
	return &compressor{countingWriter: countingWriter{w: z}, zstd: z, out: out}, err
}

func (c *compressor) Close() error {
	if err := c.zstd.Close(); err != nil || !expandsTooMuch(c.n, c.out.n) {
		return err
	}
	const skippableFrame = 0x184d2a50
	padding := c.n/MaxExpansion - c.out.n
	frame := make([]byte, 8+padding)
	binary.LittleEndian.PutUint32(frame, skippableFrame)
	binary.LittleEndian.PutUint32(frame[4:], uint32(padding))
	_, err := c.out.Write(frame)
	return err
}

func expandsTooMuch(size, compressed uint64) bool {
	return size > expansionAllowance && (size-expansionAllowance)/MaxExpansion > compressed
}

func decompress(method uint16, r io.Reader) (io.ReadCloser, error) {
	switch method {
	case zip.Store:
		return io.NopCloser(r), nil
	case zip.Deflate:
		return flate.NewReader(r), nil
	case methodZstd:
		return decompressZstd(r), nil
	}
	return nil, fmt.Errorf("unknown compression method %d", method)
}
