package archive

import (
	"bytes"
	"crypto/sha256"
	"hash/crc32"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/klauspost/compress/zip"
	"github.com/ugorji/go/codec"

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
	u := unpackers.Get().(*unpacker)
	defer unpackers.Put(u)
	var p *Part
	if _, err := io.ReadFull(raw, packed.stored); err == nil && u.inflate(packed) && hasDigest(u.record, e.SHA256) {
		p = u.decodeWhole()
	}
	// Whatever is wrong or unusual, ReadPart either copes with it or names it.
	if p == nil {
		return r.ReadPart(item)
	}
	p.ID = item.Name()
	if err := p.check(); err != nil {
		return nil, e.damaged(err)
	}
	packed.cores = p.listCores()
	inspect(p)
	p.repack(packed)
	return p, nil
}

// decodeWhole returns the part that u.record is, with processes and tasks that are only lent, or nil.
func (u *unpacker) decodeWhole() *Part {
	p := new(Part)
	if !u.part(u.record) || codec.NewDecoderBytes(u.rest, strictCBOR).Decode(p) != nil || len(p.Steps) != len(u.tasks) {
		return nil
	}
	p.Environments = lists.Map(u.environments, slices.Clone)
	u.lend(p)
	return p
}

// copyPacked adds a packed part as it was stored, which saves encoding and compressing it.
// It reports false, and adds nothing, if any field has been changed since it was read.
func (w *Writer) copyPacked(p *Part) (copied bool, err error) {
	u, packed := unpackers.Get().(*unpacker), p.Packed
	defer unpackers.Put(u)
	if packed.method != zip.Deflate || !u.inflate(packed) {
		return false, nil
	}
	stored := u.decodeWhole()
	if stored.repack(packed); !reflect.DeepEqual(stored, p) {
		return false, nil
	}
	item, digest := PartItem(p.ID), sha256.Sum256(u.record)
	if err := w.claim(item); err != nil {
		return false, err
	}
	out, err := w.zip.CreateRaw(normalizeHeader(&zip.FileHeader{
		Name: item.entry(leafPart), Method: zip.Deflate, CRC32: crc32.ChecksumIEEE(u.record),
		CompressedSize64: uint64(len(packed.stored)), UncompressedSize64: packed.size,
	}))
	if err != nil {
		return false, err
	}
	w.manifest.Entries = append(w.manifest.Entries, entry{Name: item.entry(leafPart), Size: packed.size, SHA256: digest[:]})
	_, err = out.Write(packed.stored)
	return true, err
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
// It should clone a variable that it keeps, which is a piece of a longer string.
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
