package archive

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz/lzma"
)

// Entries are written stored or deflated, since most tools unpack nothing else. These
// methods are only read: stores hold zstd, and a tool may choose any when it zips again.
const (
	methodBzip2 = 12
	methodLZMA  = 14
	methodZstd  = zstd.ZipMethodWinZip
)

const (
	deflateLevel = 5
	// maxDictionary is what the highest level of an LZMA tool uses.
	maxDictionary = 64 << 20
)

var (
	decompressZstd = zstd.ZipDecompressor(zstd.WithDecoderMaxWindow(32 << 20))

	deflaters = sync.Pool{New: func() any {
		w, _ := flate.NewWriter(nil, deflateLevel) // it fails only for a level that does not exist
		return w
	}}
	inflaters = sync.Pool{New: func() any { return &inflater{flate.NewReader(nil).(resettable)} }}
)

type resettable interface {
	io.Reader
	flate.Resetter
}

// inflater goes back to its pool when it is closed.
type inflater struct{ resettable }

func (i *inflater) Close() error {
	inflaters.Put(i)
	return nil
}

// compressor is deflate, padded so as to stay within MaxExpansion: a real binary
// may hold a gigabyte of zeros, and must not be taken for a bomb.
type compressor struct {
	countingWriter // into deflate
	deflate        *flate.Writer
	out            *countingWriter
}

func newCompressor(w io.Writer) (io.WriteCloser, error) {
	out, deflate := &countingWriter{w: w}, deflaters.Get().(*flate.Writer)
	deflate.Reset(out)
	return &compressor{countingWriter: countingWriter{w: deflate}, deflate: deflate, out: out}, nil
}

func (c *compressor) Close() error {
	defer deflaters.Put(c.deflate)
	for expandsTooMuch(c.n, c.out.n) {
		if err := c.deflate.Flush(); err != nil { // each adds an empty block
			return err
		}
	}
	return c.deflate.Close()
}

func expandsTooMuch(size, compressed uint64) bool {
	return size > expansionAllowance && (size-expansionAllowance)/MaxExpansion > compressed
}

// decompress returns a reader of an entry that holds size bytes.
func decompress(method uint16, r io.Reader, size uint64) (io.ReadCloser, error) {
	switch method {
	case zip.Store:
		return io.NopCloser(r), nil
	case zip.Deflate:
		plain := inflaters.Get().(*inflater)
		return plain, plain.Reset(r, nil)
	case methodZstd:
		return decompressZstd(r), nil
	case methodBzip2:
		return io.NopCloser(bzip2.NewReader(r)), nil
	case methodLZMA:
		return decompressLZMA(r, size)
	}
	return nil, fmt.Errorf("jobcrash cannot read compression method %d; unpack the file, and name the folder instead", method)
}

// decompressLZMA turns ZIP's header into that of a .lzma file. Both have a byte of
// properties and the dictionary's size, and the latter then has the content's.
func decompressLZMA(r io.Reader, size uint64) (io.ReadCloser, error) {
	var header [9]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	dictionary := min(uint64(binary.LittleEndian.Uint32(header[5:])), max(size, lzma.MinDictCap))
	if dictionary > maxDictionary {
		return nil, errors.New("its LZMA dictionary exceeds 64 MiB")
	}
	classic := binary.LittleEndian.AppendUint32([]byte{header[4]}, uint32(dictionary))
	plain, err := lzma.NewReader(io.MultiReader(bytes.NewReader(binary.LittleEndian.AppendUint64(classic, size)), r))
	return io.NopCloser(plain), err
}
