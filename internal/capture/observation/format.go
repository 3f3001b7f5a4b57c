package observation

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// FileName is the recording's name in the job's directory. The file holds
// nothing but the processes of the job's user.
const FileName = "recording"

// The file is a series of records, each a header and a body. A record is known
// by its Key, and a later one with the same key replaces it. A process is
// written after the records that it refers to, so a file cut short is whole up
// to the cut.
const (
	magic      = 0x4a435201 // the last byte is the format's version
	headerSize = 20
	maxBody    = 16 << 20
)

// Key names a record. Owner 0 is the file itself, and any other is a process.
// Part 0 is the Origin or the Entry; the other parts are what that refers to.
type Key struct {
	Owner uint64
	Part  uint32
}

// Origin says whose recording this is, and what all its processes share.
type Origin struct {
	UID  uint32
	Arch procstate.Arch
	VDSO []byte
}

// Entry is a Process as the file has it: without Args, Env and Events.
type Entry struct {
	Process
	Class     int    // the recorder's note of how much it is worth keeping
	ArgsPart  uint32 // as /proc gives them, or 0
	EnvPart   uint32
	Occasions []Occasion
	// Succeeded stands for a Status of 0, which gob cannot tell from none.
	Succeeded bool
}

// Occasion is an Event as the file has it.
type Occasion struct {
	Event
	Samples []Sample
	Memory  []Extent // read from the living process, where a sample had too little
}

// Sample is one thread. Its part holds the registers by DWARF number, 8 bytes
// each, and then the bytes from the stack pointer up.
type Sample struct {
	TID  int
	Part uint32
	// Asleep means that of its registers only pc and sp are known.
	Asleep bool
}

// Decode reads the sample's part.
func (s Sample) Decode(arch procstate.Arch, body []byte) (thread procstate.Thread, stack procstate.Segment, err error) {
	if len(body) < RegistersSize {
		return thread, stack, errors.New("the sample has no registers")
	}
	thread.TID = s.TID
	for n := 0; n <= arch.PC(); n++ {
		if !s.Asleep || n == arch.PC() || n == arch.SP() {
			thread.Registers.Set(n, binary.LittleEndian.Uint64(body[8*n:]))
		}
	}
	sp, _ := thread.Registers.Get(arch.SP())
	return thread, procstate.Segment{Address: sp, Data: body[RegistersSize:]}, nil
}

// Extent is a part that holds memory.
type Extent struct {
	Address uint64
	Part    uint32
	Thread  int // if not 0, the part is what pythonprobe copied of that thread, and Address is unused
}

// RegistersSize is the length of the registers in a sample's part.
const RegistersSize = 8 * procstate.NumRegisters

// span is where a record's body is.
type span struct {
	offset int64
	length uint32
}

func (s span) read(r io.ReaderAt) ([]byte, error) {
	body := make([]byte, s.length)
	if n, err := r.ReadAt(body, s.offset); n < len(body) {
		return nil, err
	}
	return body, nil
}

func (s span) decode(r io.ReaderAt, into any) error {
	body, err := s.read(r)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(body)).Decode(into)
}

// index locates records by owner and part.
type index map[uint64]map[uint32]span

func (x index) put(key Key, s span) {
	if x[key.Owner] == nil {
		x[key.Owner] = map[uint32]span{}
	}
	x[key.Owner][key.Part] = s
}

func appendHeader(to []byte, key Key, length int) []byte {
	to = binary.LittleEndian.AppendUint32(to, magic)
	to = binary.LittleEndian.AppendUint32(to, uint32(length))
	to = binary.LittleEndian.AppendUint64(to, key.Owner)
	return binary.LittleEndian.AppendUint32(to, key.Part)
}

// scan indexes the whole records, and returns where they end. A record with no
// body withdraws all that its owner has.
func scan(r io.ReaderAt, size int64) (records index, end int64) {
	records = index{}
	var h [headerSize]byte
	for end+headerSize <= size {
		if n, _ := r.ReadAt(h[:], end); n < len(h) || binary.LittleEndian.Uint32(h[:]) != magic {
			break
		}
		body := span{end + headerSize, binary.LittleEndian.Uint32(h[4:])}
		if body.length > maxBody || body.offset+int64(body.length) > size {
			break
		}
		key := Key{binary.LittleEndian.Uint64(h[8:]), binary.LittleEndian.Uint32(h[16:])}
		if body.length == 0 {
			delete(records, key.Owner)
		} else {
			records.put(key, body)
		}
		end = body.offset + int64(body.length)
	}
	return records, end
}
