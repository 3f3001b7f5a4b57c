package writeprobe

import (
	"bytes"
	"os"
	"testing"

	"github.com/cilium/ebpf/btf"
)

func TestOffsetsAreThoseThatTheLibraryFinds(t *testing.T) {
	data, err := os.ReadFile("/sys/kernel/btf/vmlinux")
	if err != nil {
		t.Fatal(err)
	}
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	var within func(members []btf.Member, name string) int32
	within = func(members []btf.Member, name string) int32 {
		for _, m := range members {
			inner := int32(-1)
			if m.Name == name {
				inner = 0
			} else if s, ok := m.Type.(*btf.Struct); ok && m.Name == "" {
				inner = within(s.Members, name)
			} else if u, ok := m.Type.(*btf.Union); ok && m.Name == "" {
				inner = within(u.Members, name)
			}
			if inner >= 0 {
				return int32(m.Offset.Bytes()) + inner
			}
		}
		return -1
	}
	offset := func(of, field string) int32 {
		var s *btf.Struct
		if err := spec.TypeByName(of, &s); err != nil {
			t.Fatal(err)
		}
		return within(s.Members, field)
	}
	want := offsets{
		offset("task_struct", "files"), offset("files_struct", "fdt"), offset("fdtable", "fd"), offset("file", "f_inode"),
		offset("inode", "i_mode"), offset("inode", "i_ino"), offset("inode", "i_rdev"),
		offset("task_struct", "mm"), offset("mm_struct", "arg_start"), offset("mm_struct", "arg_end"),
	}
	if got, err := findOffsets(data); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for _, size := range []int{0, 7, 24, len(data) / 2} {
		if _, err := findOffsets(data[:size]); err == nil {
			t.Errorf("the first %d bytes gave offsets", size)
		}
	}
}
