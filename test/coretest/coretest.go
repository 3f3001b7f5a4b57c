// Package coretest compiles programs and crashes them, so that tests read real cores.
// It also asks gdb and eu-stack what they see in those cores.
package coretest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/stack/corefile"
)

// The cross compiler for arm64, and where its libraries are.
const (
	ARM64Compiler  = "aarch64-linux-gnu-gcc"
	arm64Libraries = "/usr/aarch64-linux-gnu/lib"
)

// Run runs a tool and returns its standard output. The test fails if the tool does.
func Run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), tool, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

// TempDir returns a temporary directory under the name that the kernel gives it.
func TempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Compile builds source into a directory of its own and returns the program's path.
func Compile(t testing.TB, compiler, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(TempDir(t), "program")
	args := append([]string{"-o", program, source}, flags...)
	if filepath.Ext(source) == ".f90" {
		args = append(args, "-J", filepath.Dir(program))
	}
	// Full paths let the emulator run without a root of its own, so that the
	// paths in its core are true outside it.
	if compiler == ARM64Compiler && !slices.Contains(flags, "-static") {
		args = append(args, "-Wl,--dynamic-linker="+arm64Libraries+"/ld-linux-aarch64.so.1,-rpath="+arm64Libraries)
	}
	Run(t, compiler, args...)
	return program
}

// Crash runs a command in a directory of its own, with cores enabled, and
// returns the path of the core that it leaves. Put "env", "NAME=value" first
// to add to its environment, or "qemu-aarch64" for an arm64 program.
func Crash(t testing.TB, command ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	const script = `ulimit -S -c "$(ulimit -H -c)" && exec "$@"`
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, command...)...)
	cmd.Dir, cmd.WaitDelay = TempDir(t), time.Second
	out, err := cmd.CombinedOutput()
	// The emulator names its guest's core itself, and may leave one of its own.
	for _, pattern := range []string{"qemu_*.core", "core*"} {
		if cores, _ := filepath.Glob(filepath.Join(cmd.Dir, pattern)); len(cores) > 0 {
			return cores[0]
		}
	}
	pattern, _ := os.ReadFile("/proc/sys/kernel/core_pattern")
	t.Fatalf("%q ended with %v and left no core. That needs a hard core limit above 0 and a core_pattern such as \"core\"; it is %q.\n%s",
		command, err, bytes.TrimSpace(pattern), out)
	return ""
}

// Open opens a core until the test ends.
func Open(t testing.TB, path string) *corefile.Core {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	info, err := f.Stat()
	if err != nil {
		t.Fatal(err)
	}
	core, err := corefile.Open(f, info.Size())
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return core
}

// Read returns a file's contents.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Write writes an executable file, making its directory if need be. A file
// that exists is overwritten in place and keeps its inode.
func Write(t testing.TB, path string, data []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
}
