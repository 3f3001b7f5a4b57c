package corefile

import (
	"bytes"
	"io"
	"math"
	"slices"
)

// maxHead bounds the headers and notes of a core that is read as a stream.
const maxHead = maxNoteBytes + 64<<20

// Live is a core that the kernel is still writing to a pipe. The stacks come
// last there, so its memory is read from the process, which waits meanwhile.
type Live struct {
	*Core
	// Whole is the core from its first byte, and Size the length that its headers promise.
	Whole io.Reader
	Size  int64
}

// OpenLive takes only the headers and notes from stream. process is addressed as
// /proc/PID/mem is.
func OpenLive(stream io.Reader, process io.ReaderAt) (*Live, error) {
	h := &head{stream: stream}
	c, err := Open(h, maxHead)
	if err != nil {
		return nil, err
	}
	live := &Live{Core: c, Whole: io.MultiReader(bytes.NewReader(h.data.Bytes()), stream)}
	segments := slices.Clone(c.Segments)
	for i, s := range segments {
		live.Size = max(live.Size, int64(s.Offset+s.FileSize))
		segments[i].Offset = s.Address
	}
	c.Missing, *c.memory = 0, memory{r: process, size: math.MaxInt64, segments: segments}
	return live, nil
}

// Alive reports whether the process still has its memory, so that all that was
// read before is good.
func (l *Live) Alive() bool { return len(l.memory.bytes(l.auxv[auxRandom], 1)) == 1 }

// head keeps the start of a stream, as far as it has been asked for.
type head struct {
	stream io.Reader
	data   bytes.Buffer
}

func (h *head) ReadAt(p []byte, offset int64) (int, error) {
	if short := offset + int64(len(p)) - int64(h.data.Len()); short > 0 {
		if _, err := io.CopyN(&h.data, h.stream, short); err != nil && err != io.EOF {
			return 0, err
		}
	}
	return bytes.NewReader(h.data.Bytes()).ReadAt(p, offset)
}
