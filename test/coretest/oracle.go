package coretest

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Frame is a frame as another tool sees it. An inlined call is a frame too.
type Frame struct {
	PC       uint64
	Function string
	File     string // without its directory
	Line     int
}

var (
	euThread = regexp.MustCompile(`^TID (\d+):`)
	euFrame  = regexp.MustCompile(`^#\d+ +0x([0-9a-f]+) ?(.*)`)
	euSource = regexp.MustCompile(`^ +(.*?):(\d+)(:\d+)?$`)
)

// EUStack returns what eu-stack sees in a core, by thread id.
func EUStack(t testing.TB, program, core string) map[int][]Frame {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "eu-stack", "-s", "-i", "-n", "0", "-e", program, "--core", core)
	cmd.Env = append(cmd.Environ(), "DEBUGINFOD_URLS=")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	threads, tid := map[int][]Frame{}, 0
	for line := range strings.SplitSeq(string(out), "\n") {
		if m := euThread.FindStringSubmatch(line); m != nil {
			tid, _ = strconv.Atoi(m[1])
		} else if m := euFrame.FindStringSubmatch(line); m != nil {
			pc, _ := strconv.ParseUint(m[1], 16, 64)
			threads[tid] = append(threads[tid], Frame{PC: pc, Function: m[2]})
		} else if m := euSource.FindStringSubmatch(line); m != nil {
			last := &threads[tid][len(threads[tid])-1]
			last.File = filepath.Base(m[1])
			last.Line, _ = strconv.Atoi(m[2])
		}
	}
	return threads
}

// gdb makes up frames for tail calls, which left nothing on the stack.
const gdbScript = `
import json, os
threads = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frames, frame = [], gdb.newest_frame()
    while frame:
        place = frame.find_sal()
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append({"PC": frame.pc(), "Function": frame.name() or "", "Line": place.line,
                           "File": os.path.basename(place.symtab.filename) if place.symtab else ""})
        frame = frame.older()
    threads[thread.ptid[1]] = frames
print("\nFRAMES", json.dumps(threads))
`

// GDB returns what gdb-multiarch sees in a core, by thread id.
func GDB(t testing.TB, program, core string) map[int][]Frame {
	t.Helper()
	script := filepath.Join(t.TempDir(), "frames.py")
	Write(t, script, []byte(gdbScript))
	out := Run(t, "gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off",
		"-iex", "set backtrace past-main on", "-x", script, program, core)
	_, result, _ := strings.Cut(out, "\nFRAMES ")
	var threads map[int][]Frame
	if err := json.Unmarshal([]byte(result), &threads); err != nil {
		t.Fatalf("gdb listed no frames: %v\n%s", err, out)
	}
	return threads
}
