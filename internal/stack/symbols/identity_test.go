package symbols_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// sample reduces a core to what perf records: executable mappings with their
// inodes, and no header pages.
func sample(s *procstate.Snapshot) *procstate.Snapshot {
	reduced := *s
	reduced.Memory, reduced.Mappings = procstate.Segments{}, nil
	for _, m := range s.Mappings {
		if info, err := os.Stat(m.Path); err == nil && !m.Data {
			m.Inode = info.Sys().(*syscall.Stat_t).Ino
			reduced.Mappings = append(reduced.Mappings, m)
		}
	}
	return &reduced
}

func TestNamesComeOnlyFromTheFileThatWasMapped(t *testing.T) {
	// Moving the old file aside keeps its inode from being used again.
	remove := func(t *testing.T, path string) {
		if err := os.Rename(path, path+".old"); err != nil {
			t.Fatal(err)
		}
	}
	other := coretest.Read(t, compile(t, "-O1"))
	changes := map[string]struct {
		change  func(t *testing.T, path string)
		problem string
	}{
		"untouched":            {func(*testing.T, string) {}, ""},
		"deleted":              {remove, "was deleted"},
		"rebuilt":              {func(t *testing.T, path string) { remove(t, path); coretest.Write(t, path, other) }, "was replaced"},
		"text":                 {func(t *testing.T, path string) { remove(t, path); coretest.Write(t, path, []byte("#!/bin/sh\n")) }, "was replaced"},
		"FIFO":                 {func(t *testing.T, path string) { remove(t, path); coretest.Run(t, "mkfifo", path) }, "was replaced"},
		"overwritten in place": {func(t *testing.T, path string) { coretest.Write(t, path, other) }, "names"},
	}
	for _, id := range []string{"sha1", "none"} {
		built := coretest.Read(t, compile(t, "-Wl,--build-id="+id))
		for name, c := range changes {
			t.Run(name+", build id "+id, func(t *testing.T) {
				program := filepath.Join(coretest.TempDir(t), "app")
				coretest.Write(t, program, built)
				core := crash(t, program)
				perf := sample(core)
				before, address := fault(t, newCache(t), core)
				afterTaken(t, core)
				c.change(t, program)

				for source, s := range map[string]*procstate.Snapshot{"core": core, "sample": perf} {
					m, offset := fault(t, newCache(t), s)
					if trusted := c.problem == ""; (place(m, offset) == withLines) != trusted || (m.File() != nil) != trusted ||
						!trusted && place(m, offset) != "" || !strings.Contains(m.Problem(), c.problem) || (m.Problem() == "") != trusted {
						t.Errorf("%s: found %q with problem %q", source, place(m, offset), m.Problem())
					}
					if m.Path != program || offset != address || source == "core" && m.BuildID != before.BuildID {
						t.Errorf("%s: %s+%#x with build id %q", source, m.Path, offset, m.BuildID)
					}
				}
			})
		}
	}
}

// afterTaken waits until files get a later time than s has, as their clock is coarse.
func afterTaken(t *testing.T, s *procstate.Snapshot) {
	for probe := filepath.Join(t.TempDir(), "probe"); ; time.Sleep(time.Millisecond) {
		coretest.Write(t, probe, nil)
		if info, err := os.Stat(probe); err != nil || info.ModTime().After(s.Taken) {
			return
		}
	}
}

func TestIdenticalFileAtADeletedPath(t *testing.T) {
	for id, want := range map[string]string{"sha1": withLines, "none": ""} {
		program := compile(t, "-Wl,--build-id="+id)
		copied := coretest.Read(t, program)
		s := coretest.Open(t, coretest.Crash(t, "sh", "-c", `exec 3<"$0" && rm "$0" && exec /proc/self/fd/3`, program)).Snapshot
		coretest.Write(t, program, copied)
		s.Taken = time.Time{}
		if m, address := fault(t, newCache(t), s); place(m, address) != want || m.Path != program {
			t.Errorf("build id %s: %q in %s, want %q", id, place(m, address), m.Path, want)
		}
	}
}

func TestModulesAreSharedAndLeaveOutData(t *testing.T) {
	program, cache := compile(t), newCache(t)
	text := filepath.Join(t.TempDir(), "input.txt")
	coretest.Write(t, text, bytes.Repeat([]byte("data"), 100))
	first, second := crash(t, program), sample(crash(t, program))
	first.Mappings = slices.Insert(first.Mappings, 0,
		procstate.Mapping{Start: 0x1000, End: 0x2000, Path: text},
		procstate.Mapping{Start: 0x2000, End: 0x3000, Path: "/dev/zero", Deleted: true},
		procstate.Mapping{Start: 0x3000, End: 0x4000, Path: "/dev/shm/gone", Deleted: true, Data: true})

	var names []string
	for _, m := range cache.Space(first).Modules() {
		names = append(names, strings.Split(filepath.Base(m.Path), "-")[0])
		if m.Problem() != "" || m.IsVDSO() != (m.File() == nil) {
			t.Errorf("%s: file %v, problem %q", m.Path, m.File(), m.Problem())
		}
	}
	if slices.Sort(names); !slices.Equal(names, []string{procstate.VDSO, "ld", "libc.so.6", "program"}) {
		t.Errorf("modules %q", names)
	}
	a, _ := fault(t, cache, first)
	if b, _ := fault(t, cache, second); a != b {
		t.Error("two processes of one program got two modules")
	}

	coretest.Run(t, "mv", compile(t, "-O1"), program)
	if c, address := fault(t, cache, crash(t, program)); c == a || place(c, address) != withLines {
		t.Errorf("a later build at the same path: %q, %s", place(c, address), c.Problem())
	}
}
