package bpf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"weak"

	"golang.org/x/sys/unix"
)

// FindFields sets the offsets of fields, which are named as in "inode.i_mode", from the kernel's BTF.
// A name that ends in "?" may be missing, and its offset then stays as it was.
// A library that indexes all of it would delay a job's first step by 27 ms.
func FindFields(fields map[string]*int32) error {
	t, err := kernelTypes()
	if err != nil {
		return err
	}
	return t.findFields(fields)
}

// latest lets probes that load together share the megabytes of BTF, without keeping them for the whole job.
var latest struct {
	sync.Mutex
	weak.Pointer[types]
}

func kernelTypes() (*types, error) {
	latest.Lock()
	defer latest.Unlock()
	if t := latest.Value(); t != nil {
		return t, nil
	}
	data, err := readTypes()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoTypes, err)
	}
	t, err := indexTypes(data)
	latest.Pointer = weak.Make(t)
	return t, err
}

// From Linux 6.16 the file can be mapped, which saves a first step 4 ms.
var mapTypes = sync.OnceValues(func() ([]byte, error) {
	f, err := os.Open(typesPath)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
})

func readTypes() ([]byte, error) {
	if data, err := mapTypes(); err == nil {
		return data, nil
	}
	return os.ReadFile(typesPath)
}

const typesPath = "/sys/kernel/btf/vmlinux"

// ErrNoTypes says that the kernel was built without BTF.
var ErrNoTypes = errors.New("the kernel does not describe its types")

func (t *types) findFields(fields map[string]*int32) error {
	for field, offset := range fields {
		field, optional := strings.CutSuffix(field, "?")
		of, name, _ := strings.Cut(field, ".")
		bits, found := uint32(0), false
		for i := 0; i < len(t.structs) && !found; i++ {
			if s := t.structs[i]; t.isNamed(s.name, of) {
				bits, found = t.member(s.id, name)
			}
		}
		if found {
			*offset = int32(bits / 8)
		} else if !optional {
			return fmt.Errorf("the kernel's struct %s has no field %s", of, name)
		}
	}
	return nil
}

// types is BTF. Each type is three words, which are its name, kind and size, and then what its kind adds.
type types struct {
	data, names []byte
	starts      []uint32 // by id
	structs     []named
}

type named struct{ id, name uint32 }

const kindStruct, kindUnion = 4, 5

// added has, by kind, the bytes that follow a type once, and those that follow for each member.
var added = [32]struct{ once, each uint32 }{
	1: {4, 0}, 3: {12, 0}, kindStruct: {0, 12}, kindUnion: {0, 12}, 6: {0, 8}, 13: {0, 8}, 14: {4, 0}, 15: {0, 12}, 17: {4, 0}, 19: {0, 12},
}

func indexTypes(data []byte) (*types, error) {
	t := &types{data: data, starts: make([]uint32, 1, 1+len(data)/32)}
	header := t.word(4)
	at, names := header+t.word(8), header+t.word(16)
	if uint16(t.word(0)) != 0xeb9f || int(names) > len(data) {
		return nil, errors.New("the kernel's description of its types is not BTF")
	}
	t.names = data[names:]
	for end := min(at+t.word(12), uint32(len(data))); at < end; {
		kind, members := t.kind(at)
		if kind == kindStruct {
			t.structs = append(t.structs, named{uint32(len(t.starts)), t.word(at)})
		}
		t.starts = append(t.starts, at)
		at += 12 + added[kind].once + members*added[kind].each
	}
	return t, nil
}

func (t *types) word(at uint32) uint32 {
	if int(at)+4 > len(t.data) {
		return 0
	}
	return binary.NativeEndian.Uint32(t.data[at:])
}

func (t *types) kind(at uint32) (kind, members uint32) {
	info := t.word(at + 4)
	return info >> 24 & 31, info & 0xffff
}

func (t *types) isNamed(at uint32, name string) bool {
	end := int(at) + len(name)
	return end < len(t.names) && t.names[end] == 0 && string(t.names[at:end]) == name
}

// member returns a field's offset in bits. It looks inside the members that have no name.
func (t *types) member(id uint32, name string) (bits uint32, found bool) {
	if int(id) >= len(t.starts) {
		return 0, false
	}
	kind, members := t.kind(t.starts[id])
	for at := t.starts[id] + 12; members > 0 && (kind == kindStruct || kind == kindUnion); at, members = at+12, members-1 {
		bits = t.word(at+8) & 0xffffff // the rest is the width of a bit field
		if t.isNamed(t.word(at), name) {
			return bits, true
		} else if t.word(at) != 0 {
			continue
		}
		if inner, found := t.member(t.word(at+4), name); found {
			return bits + inner, true
		}
	}
	return 0, false
}
