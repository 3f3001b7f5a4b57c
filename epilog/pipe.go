//go:build linux

package epilog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// kindDone is the kind of the last message, which has no item.
const kindDone = "done"

type header struct {
	Kind   string // of the item
	What   string // for a gap, if it cannot be kept
	SHA256 []byte // of a file
	Gaps   uint16 // of a part
}

func writeFrame(w io.Writer, kind byte, payload []byte) error {
	if _, err := w.Write(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(payload)))); err != nil {
		return err
	}
	_, err := w.Write(payload)
	return err
}

// sender is the worker's end.
type sender struct {
	out     io.Writer
	answers io.Reader
	buffer  []byte
}

func (s *sender) send(h header, body io.Reader) (sealed bool, err error) {
	encoded, err := json.Marshal(h)
	if err != nil {
		return false, err
	}
	err = writeFrame(s.out, frameHeader, encoded)
	var readErr error
	for err == nil && readErr == nil {
		var n int
		if n, readErr = body.Read(s.buffer); n > 0 {
			err = writeFrame(s.out, frameData, s.buffer[:n])
		}
	}
	if err != nil {
		return false, err
	}
	if readErr == io.EOF {
		err = writeFrame(s.out, frameEnd, nil)
	} else {
		err = writeFrame(s.out, frameError, []byte(readErr.Error()))
	}
	if err != nil {
		return false, err
	}
	_, err = io.ReadFull(s.answers, s.buffer[:1])
	return s.buffer[0] == 1, err
}

// receiver is the collector's end. As a Reader it gives the present body.
type receiver struct {
	in     io.Reader
	left   int   // of the present frame
	ended  error // why the body ended
	broken error // why no more messages can come
}

// next returns the next header, or io.EOF if the worker has finished.
func (r *receiver) next() (h header, err error) {
	kind, err := r.frame()
	if err != nil {
		return h, err
	}
	payload, err := r.payload()
	if err != nil || kind != frameHeader {
		return h, errors.Join(errors.New("the worker broke the protocol"), err)
	}
	r.ended = nil
	return h, json.Unmarshal(payload, &h)
}

func (r *receiver) frame() (kind byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(r.in, head[:]); err != nil {
		return 0, err
	}
	if r.left = int(binary.LittleEndian.Uint32(head[1:])); r.left > maxFrame {
		return 0, errors.New("the worker sent too long a frame")
	}
	return head[0], nil
}

func (r *receiver) payload() ([]byte, error) {
	payload := make([]byte, r.left)
	r.left = 0
	_, err := io.ReadFull(r.in, payload)
	return payload, err
}

func (r *receiver) Read(p []byte) (n int, err error) {
	for r.ended == nil && r.left == 0 && err == nil {
		err = r.advance()
	}
	if r.ended == nil && err == nil {
		n, err = r.in.Read(p[:min(len(p), r.left)])
		r.left -= n
	}
	if err != nil {
		// Wrapped, so that a body that was cut never passes for a whole one.
		r.broken = fmt.Errorf("the worker stopped sending: %w", err)
		r.ended = r.broken
	}
	return n, r.ended
}

func (r *receiver) advance() error {
	kind, err := r.frame()
	if err != nil || kind == frameData {
		return err
	}
	cause, err := r.payload()
	if r.ended = io.EOF; kind != frameEnd {
		r.ended = errors.New(string(cause))
	}
	return err
}

// finish skips what is left of the body.
func (r *receiver) finish() error {
	_, _ = io.Copy(io.Discard, r) // only a broken pipe matters here
	return r.broken
}
