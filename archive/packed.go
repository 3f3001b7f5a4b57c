package archive

import (
	"bytes"
	"crypto/sha256"
	"io"
	"slices"
	"sync"

	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// Packed is the processes and tasks of a part, still compressed. They take a twentieth of the memory that way.
type Packed struct {
	stored []byte // the part's entry
	method uint16
	size   uint64
	cores  coreList
}

// unpacker holds the memory that unpacking takes, for the next part to use again.
type unpacker struct {
	partDecoder
	stored bytes.Reader
	record []byte
}

var unpackers = sync.Pool{New: func() any { return new(unpacker) }}

// ReadPacked is ReadPart, but leaves the part packed where it can. In that case it first
// calls inspect, as Part.Inspect would.
func (r *Reader) ReadPacked(item Item, inspect func(*Part)) (*Part, error) {
	e, err := findEntry(r, item, leafPart)
	if err != nil {
		return nil, err
	}
	// A record of this size cannot have too many elements.
	if max(e.Size, e.file.stored) >= MaxRecordElements {
		return r.ReadPart(item)
	}
	raw, err := e.file.raw()
	if err != nil {
		return nil, err
	}
	packed := &Packed{stored: make([]byte, e.file.stored), method: e.file.method, size: e.Size}
	u, p := unpackers.Get().(*unpacker), new(Part)
	defer unpackers.Put(u)
	_, err = io.ReadFull(raw, packed.stored)
	// Whatever is wrong or unusual, ReadPart either copes with it or names it.
	if err != nil || !u.inflate(packed) || !hasDigest(u.record, e.SHA256) || !u.part(u.record) || decode(u.rest, p) != nil || len(p.Steps) != len(u.tasks) {
		return r.ReadPart(item)
	}
	p.ID, p.Environments = item.Name(), lists.Map(u.environments, slices.Clone)
	u.lend(p)
	if err := p.check(); err != nil {
		return nil, e.damaged(err)
	}
	packed.cores = p.listCores()
	inspect(p)
	p.repack(packed)
	return p, nil
}

func hasDigest(data, digest []byte) bool {
	sum := sha256.Sum256(data)
	return bytes.Equal(sum[:], digest)
}

// Unpack gives a packed part its processes and tasks for good. It does nothing to any other.
func (p *Part) Unpack() {
	if p.Packed != nil {
		new(unpacker).unpack(p)
	}
}

// Inspect calls f while the part has its processes and tasks. If the part is packed, their memory then goes to
// another part, so f must not change them, and may keep of them only strings, calls and a signal's address.
func (p *Part) Inspect(f func()) {
	if packed := p.Packed; packed != nil {
		u := unpackers.Get().(*unpacker)
		defer unpackers.Put(u)
		defer p.repack(packed)
		u.unpack(p)
	}
	f()
}

func (u *unpacker) unpack(p *Part) {
	if !u.inflate(p.Packed) || !u.part(u.record) {
		panic("a packed part no longer reads as it did")
	}
	u.lend(p)
}

func (u *unpacker) inflate(p *Packed) bool {
	u.stored.Reset(p.stored)
	plain, err := decompress(p.method, &u.stored, p.size)
	if err != nil {
		return false
	}
	defer plain.Close()
	u.record = slices.Grow(u.record[:0], int(p.size))[:p.size]
	if _, err := io.ReadFull(plain, u.record); err != nil {
		return false
	}
	more, err := plain.Read(make([]byte, 1))
	return more == 0 && err == io.EOF
}

func (u *unpacker) lend(p *Part) {
	p.Packed, p.Processes = nil, orNil(u.processes)
	for i := range p.Steps {
		p.Steps[i].Tasks = orNil(u.tasks[i])
	}
}

// orNil keeps an absent list from being written as an empty one.
func orNil[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

func (p *Part) repack(packed *Packed) {
	p.Packed, p.Processes = packed, nil
	for i := range p.Steps {
		p.Steps[i].Tasks = nil
	}
}
