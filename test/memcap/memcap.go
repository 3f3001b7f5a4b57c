// Package memcap makes a test die if it takes too much memory.
package memcap

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
)

var mappedPerByte uint64 = 1

// Allow lets the process grow by so many MiB until the test ends. The test must
// not be parallel.
func Allow(t *testing.T, mib uint64) {
	t.Helper()
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Fatal(err)
	}
	_, text, _ := strings.Cut(string(status), "VmData:")
	var kib uint64
	var before syscall.Rlimit
	if _, err := fmt.Sscan(text, &kib); err != nil || syscall.Getrlimit(syscall.RLIMIT_DATA, &before) != nil {
		t.Fatal("the present size and limit are unknown")
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: kib<<10 + mappedPerByte*mib<<20, Max: before.Max}); err != nil {
		t.Fatal(err)
	}
	soft := debug.SetMemoryLimit(int64(mib << 19))
	t.Cleanup(func() {
		debug.SetMemoryLimit(soft)
		if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &before); err != nil {
			t.Error(err)
		}
	})
}
