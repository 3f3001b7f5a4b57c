package perf

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var layout = &Layout{
	deliver: tracepoint{7, map[string]int{"sig": 8, "code": 16, "sa_handler": 24}},
	send:    tracepoint{8, map[string]int{"sig": 8, "code": 16, "pid": 36}},
	exec:    tracepoint{id: 9},
}

func pack(values ...any) (data []byte) {
	for _, v := range values {
		data, _ = binary.Append(data, binary.LittleEndian, v) // all have a fixed size
	}
	return data
}

func framed(kind uint32, misc uint16, values ...any) []byte {
	body := pack(values...)
	return pack(kind, misc, uint16(len(body)+8), body)
}

func sideband(kind uint32, misc uint16, values ...any) []byte {
	return framed(kind, misc, append(values, [2]uint32{}, uint64(99))...)
}

var registers = bytes.Repeat([]byte{3}, 8*len(dwarfNumbers))

func fault(room int, stack []byte) []byte {
	raw := pack(uint16(7), uint16(0), [5]uint32{4000, 11, 0, 1}, uint64(0x1234), uint32(0))
	return framed(typeSample, 0, [2]uint32{5, 6}, uint64(99), uint32(len(raw)), raw, uint64(abi64), registers,
		uint64(room), stack, make([]byte, room-len(stack)), uint64(len(stack)))
}

const strayBuildID = 1 << 14

var examples = []struct {
	data []byte
	want Record
}{
	{sideband(typeFork, 0, [4]uint32{5, 4, 6, 3}, uint64(99)), Record{Kind: Fork, PID: 5, Parent: 4, TID: 6}},
	{sideband(typeExit, 0, [4]uint32{5, 4, 6, 3}, uint64(99)), Record{Kind: Gone, PID: 5, Parent: 4, TID: 6}},
	{sideband(typeComm, miscCommExec, [2]uint32{5, 5}, []byte("program\x00")), Record{Kind: Exec, PID: 5, TID: 5}},
	{sideband(typeComm, 0, [2]uint32{5, 5}, []byte("renamed\x00")), Record{}},
	{sideband(typeLost, 0, [2]uint64{1, 12}), Record{Kind: Lost, Count: 12}},
	{
		sideband(typeMmap2, 0, [2]uint32{5, 6}, [7]uint64{0x1000, 0x2000, 0x400, 8, 77}, []byte("/lib\x00\x00\x00\x00")),
		Record{Kind: Map, PID: 5, TID: 6, Start: 0x1000, End: 0x3000, Offset: 0x400, Device: 8 << 32, Inode: 77, Path: []byte("/lib")},
	},
	{
		sideband(typeMmap2, strayBuildID, [2]uint32{5, 6}, [7]uint64{0x1000, 0x2000, 0, 253, 77}, []byte("/lib\x00\x00\x00\x00")),
		Record{Kind: Map, PID: 5, TID: 6, Start: 0x1000, End: 0x3000, Device: 253 << 32, Inode: 77, Path: []byte("/lib")},
	},
	{
		fault(16, []byte("stack")),
		Record{Kind: Deliver, PID: 5, TID: 6, GlobalTID: 4000, Signal: 11, Code: 1, Handled: true, Registers: registers, Stack: []byte("stack")},
	},
}

func TestParse(t *testing.T) {
	for _, e := range examples {
		got, rest, err := layout.Parse(append(bytes.Clone(e.data), "rest"...))
		e.want.Time = 99
		if diff := cmp.Diff(e.want, got); diff != "" || string(rest) != "rest" || err != nil {
			t.Errorf("rest %q, error %v:\n%s", rest, err, diff)
		}
		if _, _, err := layout.Parse(e.data[:len(e.data)-1]); err == nil {
			t.Errorf("a record of kind %d was accepted without its last byte", e.want.Kind)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, e := range examples {
		f.Add(e.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for len(data) > 0 {
			r, rest, _ := layout.Parse(data)
			used := len(data) - len(rest)
			if used <= 0 || len(r.Stack)+len(r.Registers)+len(r.Path) > used {
				t.Fatalf("%d bytes gave %+v", used, r)
			}
			r.AppendRegisters(nil)
			data = rest
		}
	})
}
