//go:build linux

package epilog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/capture/gather"
)

// The worker sends messages, each a header and a body, in frames. After each it
// waits for one byte that says whether the message was sealed.
const (
	frameHeader = iota
	frameData
	frameEnd
	frameError // ends the body; the payload says why it is incomplete

	maxFrame = 1 << 20
)

// The kinds of message that hold no item.
const (
	kindOwnLook = "own-look"
	kindLook    = "look"
	kindDone    = "done" // the last
)

var errProtocol = errors.New("the worker broke the protocol")

type header struct {
	Kind            string // of the item
	What            string // for a gap, if it cannot be kept
	SHA256          []byte // of a file
	Gaps            uint16 // of a part
	gather.Standing        // of a look
}

// receiveFunc takes one message, and reports whether it is safe.
type receiveFunc func(header, io.Reader) (bool, error)

// sender is the worker's end, and the gather.Sink that hands items to the collector.
type sender struct {
	out     io.Writer
	answers io.Reader
	buffer  []byte
	err     error // of the pipes; nothing is written after the first
}

func (s *sender) Part(part *archive.Part) error {
	record, err := archive.EncodePart(part)
	if err == nil {
		_, err = s.send(header{Kind: archive.KindPart, Gaps: uint16(min(len(part.Gaps), math.MaxUint16))}, bytes.NewReader(record))
	}
	return err
}

func (s *sender) Bulk(b gather.Bulk) (bool, error) {
	return s.send(header{Kind: b.Item.Kind(), What: b.What, SHA256: b.SHA256}, b.Content)
}

func (s *sender) Look(l gather.Look) error {
	send := func(kind string, part *archive.Part) error {
		var body bytes.Buffer
		err := gather.WriteItem(&body, func(w *archive.Writer) error { return w.WritePart(part) })
		if err == nil {
			_, err = s.send(header{Kind: kind, Standing: l.Standing}, &body)
		}
		return err
	}
	if l.Own != nil {
		if err := send(kindOwnLook, l.Own); err != nil {
			return err
		}
	}
	return send(kindLook, l.Shared)
}

func (s *sender) Done() error {
	_, err := s.send(header{Kind: kindDone}, strings.NewReader(""))
	return err
}

func (s *sender) send(h header, body io.Reader) (sealed bool, err error) {
	encoded, _ := json.Marshal(h) // it has only strings, bytes, flags and a number
	s.frame(frameHeader, encoded)
	for s.err == nil && err == nil {
		var n int
		if n, err = body.Read(s.buffer); n > 0 {
			s.frame(frameData, s.buffer[:n])
		}
	}
	if err == io.EOF {
		s.frame(frameEnd, nil)
	} else if err != nil {
		s.frame(frameError, []byte(err.Error()))
	}
	if s.err == nil {
		_, s.err = io.ReadFull(s.answers, s.buffer[:1])
	}
	return s.err == nil && s.buffer[0] == 1, s.err
}

func (s *sender) frame(kind byte, payload []byte) {
	for _, data := range [][]byte{binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(payload))), payload} {
		if s.err == nil {
			_, s.err = s.out.Write(data)
		}
	}
}

// receiver is the collector's end. As a Reader it gives the present body.
type receiver struct {
	in      io.Reader
	payload bytes.Buffer // what is left of the present frame
	ended   error        // why the body ended
	broken  error        // why no more messages can come
}

// serve passes each message to seal and answers it, until the worker has finished.
func (r *receiver) serve(answers io.Writer, seal receiveFunc) error {
	for {
		h, err := r.next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		sealed, err := seal(h, r)
		if err != nil {
			return err
		}
		// The rest of the body is skipped. Only a broken pipe matters here.
		if _, _ = io.Copy(io.Discard, r); r.broken != nil {
			return r.broken
		}
		answer := []byte{0}
		if sealed {
			answer[0] = 1
		}
		if _, err := answers.Write(answer); err != nil {
			return err
		}
	}
}

// next returns the next header, or io.EOF if the worker has finished.
func (r *receiver) next() (h header, err error) {
	if kind, err := r.frame(); err != nil {
		return h, err
	} else if kind != frameHeader {
		return h, errProtocol
	}
	r.ended = nil
	return h, json.Unmarshal(r.payload.Next(maxFrame), &h)
}

func (r *receiver) frame() (kind byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(r.in, head[:]); err != nil {
		return 0, err
	}
	size := binary.LittleEndian.Uint32(head[1:])
	if size > maxFrame {
		return 0, errors.New("the worker sent too long a frame")
	}
	r.payload.Reset()
	if _, err = io.CopyN(&r.payload, r.in, int64(size)); err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return head[0], err
}

func (r *receiver) Read(p []byte) (int, error) {
	for r.ended == nil && r.payload.Len() == 0 {
		switch kind, err := r.frame(); {
		case err != nil:
			// It is wrapped, so that a body that was cut never passes for a whole one.
			r.broken = fmt.Errorf("the worker stopped sending: %w", err)
			r.ended = r.broken
		case kind == frameEnd:
			r.ended = io.EOF
		case kind != frameData:
			r.ended = errors.New(r.payload.String())
		}
	}
	if r.ended != nil {
		return 0, r.ended
	}
	return r.payload.Read(p)
}
