// Package pythonprobe is a BPF program that copies the memory of a thread's Python frames as the thread
// ends or takes a signal. The memory of a killed process is gone before any other process could read it.
package pythonprobe

import (
	"encoding/binary"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const (
	// Marker is the first two bytes of a copy, where a tracepoint's sample has its id.
	Marker = 0xffff

	// MaxCopy is the most that is copied of one thread. It is less than a sample of the stack takes.
	MaxCopy = 60 << 10
	// maxPiece is the most that is copied of one object, which only the line table of a long script reaches.
	maxPiece = 32 << 10

	// A copy is a header with these fields, and then pieces. Each is an address, a length and the bytes.
	atHandled, atState, headerSize = 2, 8, 16
	atLength, pieceHeader          = 8, 12
)

// IsHandled reports whether a copy was made as a handler took a signal, and not as the thread ended.
func IsHandled(raw []byte) bool { return len(raw) > atHandled && raw[atHandled] != 0 }

// Parse returns nil for what is no copy. The result points into raw.
func Parse(raw []byte) *procstate.PythonCopy {
	if len(raw) < headerSize || binary.LittleEndian.Uint16(raw) != Marker {
		return nil
	}
	c := &procstate.PythonCopy{State: binary.LittleEndian.Uint64(raw[atState:])}
	for rest := raw[headerSize:]; len(rest) > pieceHeader; {
		address, length := binary.LittleEndian.Uint64(rest), int(binary.LittleEndian.Uint32(rest[atLength:]))
		if rest = rest[pieceHeader:]; length > len(rest) {
			break
		}
		c.Memory, rest = append(c.Memory, procstate.Segment{Address: address, Data: rest[:length]}), rest[length:]
	}
	return c
}
