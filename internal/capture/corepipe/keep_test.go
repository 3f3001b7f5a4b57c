//go:build linux

package corepipe

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/config"
)

func admitted(t *testing.T, dir string, limits config.Capture) *keeper {
	t.Helper()
	l, err := joinLedger(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.close)
	k := &keeper{ledger: l, limits: limits}
	if _, err := l.admit(&k.entry); err != nil {
		t.Fatal(err)
	}
	return k
}

// noise is what a reader sends of a core that does not compress.
func noise(slim, whole int64, signature byte) io.Reader {
	first, _ := binary.Append(nil, binary.LittleEndian, opening{slim, whole})
	second, _ := binary.Append(nil, binary.LittleEndian, summary{true, [16]byte{'a' + signature%16, 'a' + signature/16}})
	return io.MultiReader(bytes.NewReader(first), io.LimitReader(rand.Reader, slim), bytes.NewReader(second), io.LimitReader(rand.Reader, whole))
}

func TestRanksAtOnceStayWithinTheNodeLimit(t *testing.T) {
	const ranks, whole = 128, 1 << 20
	dir, limits := t.TempDir(), config.Capture{CoreLimit: 2 * whole, NodeLimit: 8 * whole, FullCores: 2}
	var keepers []*keeper
	for range ranks {
		keepers = append(keepers, admitted(t, dir, limits))
	}
	var running sync.WaitGroup
	// Those who race for room may all lose it, but one that has reserved its room keeps it.
	first := noise(2000, whole, 0)
	in, out := io.Pipe()
	running.Go(func() { in.CloseWithError(keepers[0].receive(in, 2*whole)) })
	if _, err := io.CopyN(out, first, whole/2); err != nil {
		t.Fatal(err)
	}
	running.Go(func() { _, err := io.Copy(out, first); out.CloseWithError(err) })
	for rank := 1; rank < ranks; rank++ {
		k := keepers[rank]
		// Half understate their size, as a process with shared memory may.
		running.Go(func() { _ = k.receive(noise(2000, whole, byte(rank)), int64(rank%2*whole)) })
	}
	running.Wait()
	var size int64
	for rank, k := range keepers {
		info, err := os.Stat(filepath.Join(dir, dirName, k.entry.File))
		if err != nil || k.entry.File == "" {
			t.Fatalf("rank %d has no core: %+v, %v", rank, k.entry, err)
		}
		size += info.Size()
	}
	files, _ := os.ReadDir(filepath.Join(dir, dirName))
	if size > int64(limits.NodeLimit) || keepers[0].entry.Slim || len(files) != ranks+1 {
		t.Errorf("%d files hold %d bytes, and the first core is %+v", len(files), size, keepers[0].entry)
	}
}

func TestUnfinishedAndSurplusCoresHaveAReason(t *testing.T) {
	dir := t.TempDir()
	k := admitted(t, dir, config.Capture{})
	for n := 1; n < MaxCores+5; n++ {
		if ok, err := k.admit(new(Entry)); err != nil || ok != (n < MaxCores) {
			t.Fatalf("core %d: admitted is %v, %v", n, ok, err)
		}
	}
	entries, files, err := Collect(dir, 0)
	if err != nil || len(entries) != MaxCores+1 || len(files) > 0 {
		t.Fatalf("%d entries and %d files: %v", len(entries), len(files), err)
	}
	if first, last := entries[0].Cut.Reason, entries[MaxCores].Cut.Reason; first == "" || last == "" || first == last {
		t.Errorf("the reasons are %q and %q", first, last)
	}
}
