package archive

import (
	"errors"
	"io"
	"os"

	"github.com/klauspost/compress/zip"
)

// member is the bytes of an entry where they lie: in a ZIP file, or unpacked in a folder.
type member interface {
	// raw returns them as they are stored, compressed by method.
	raw() (*io.SectionReader, error)
	method() uint16
	// sizes returns their length as stored, and that of the content.
	sizes() (stored, content uint64)
}

// zipped is a member of a ZIP file.
type zipped struct {
	source io.ReaderAt
	file   *zip.File
}

func (z zipped) method() uint16          { return z.file.Method }
func (z zipped) sizes() (uint64, uint64) { return z.file.CompressedSize64, z.file.UncompressedSize64 }

func (z zipped) raw() (*io.SectionReader, error) {
	start, err := z.file.DataOffset()
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damaged(z.file.Name, err)
	} else if err != nil {
		return nil, err
	}
	return io.NewSectionReader(z.source, start, int64(z.file.CompressedSize64)), nil
}

// unpacked is a file in a folder.
type unpacked struct {
	dir, name string
	size      int64
}

func (u unpacked) method() uint16                  { return zip.Store }
func (u unpacked) sizes() (uint64, uint64)         { return uint64(u.size), uint64(u.size) }
func (u unpacked) raw() (*io.SectionReader, error) { return io.NewSectionReader(u, 0, u.size), nil }

// ReadAt keeps no descriptor, since a job may have more files than a process may open.
func (u unpacked) ReadAt(p []byte, offset int64) (int, error) {
	f, err := os.OpenInRoot(u.dir, u.name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}
