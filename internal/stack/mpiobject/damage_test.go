//go:build linux

package mpiobject

import (
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// waiter is the core of testdata/wait.c.
type waiter struct {
	space         *symbols.Space
	memory        procstate.Memory
	comm, request uint64
	cache         Cache
	// fields has the address of each word that is not 0 in the pages that reading needs.
	fields []uint64
}

func newWaiters(t testing.TB) (all []*waiter) {
	// MPICH uses no transport in a job of one rank.
	for compiler, launcher := range map[string][]string{"mpicc.mpich": {"mpiexec.mpich", "-n", "2"}, "mpicc.openmpi": nil} {
		core := coretest.Open(t, coretest.Crash(t, append(launcher, coretest.Compile(t, compiler, "testdata/wait.c"))...))
		modules := symbols.NewCache(symbols.Options{})
		t.Cleanup(func() { _ = modules.Close() }) // nothing was written
		w := &waiter{space: modules.Space(core.Snapshot), memory: core.Snapshot.Memory}
		program := w.space.Modules()[0]
		address, _, _ := program.Symbol("handles")
		handles := block(procstate.Read(w.memory, address+program.Bias, make([]byte, 16)))
		w.comm, w.request = handles.word(0), handles.word(8)

		kept := &procstate.PageCache{From: w.memory}
		op, state := w.open(t, &w.cache, kept).Request(w.request)
		if state != Pending || op.Tag == nil || *op.Tag != 17 || len(op.Communicator.Members) != 1 {
			t.Fatalf("%s: got %+v in state %d", compiler, op, state)
		}
		for _, s := range kept.Segments() {
			for at := 0; at < len(s.Data); at += 8 {
				if block(s.Data).word(at) != 0 {
					w.fields = append(w.fields, s.Address+uint64(at))
				}
			}
		}
		all = append(all, w)
	}
	return all
}

func (w *waiter) open(t testing.TB, cache *Cache, memory procstate.Memory) *Library {
	library, err := cache.Open(w.space, &procstate.Snapshot{Memory: memory})
	if err != nil {
		t.Fatal(err)
	}
	return library
}

// damaged has some bytes of another memory changed, and lists the reads.
type damaged struct {
	procstate.Memory
	changes map[uint64]byte
	reads   []uint64
}

func (d *damaged) ReadMemory(address uint64, p []byte) int {
	d.reads = append(d.reads, address)
	n := d.Memory.ReadMemory(address, p)
	for at, value := range d.changes {
		if at-address < uint64(n) {
			p[at-address] = value
		}
	}
	return n
}

// readDamaged takes each four bytes of damage as a word's number, a place in it and a new byte.
func (w *waiter) readDamaged(t *testing.T, damage []byte, handle uint64) {
	changes := map[uint64]byte{}
	for ; len(damage) >= 4 && len(changes) < 256; damage = damage[4:] {
		changes[w.fields[int(binary.LittleEndian.Uint16(damage))%len(w.fields)]+uint64(damage[2]%8)] = damage[3]
	}
	var results [2]any
	caches := []*Cache{&w.cache, &w.cache}
	if handle%8 == 0 {
		caches[1] = new(Cache) // it is slow to fill
	}
	for i, cache := range caches {
		memory := &damaged{Memory: w.memory, changes: changes}
		l := w.open(t, cache, memory)
		op, state := l.Request(w.request)
		if op.Peer != nil && *op.Peer < archive.Any || op.Tag != nil && *op.Tag < archive.Any || (state == Pending) != (op.Kind != "") {
			t.Errorf("got %+v in state %d", op, state)
		}
		other, _ := l.Request(w.request ^ handle)
		comm, _ := l.Communicator(w.comm ^ handle)
		rank, _ := l.WorldRank(w.comm, int(handle))
		converted, _ := l.FromFortran(Kind(handle%3), int32(handle>>2))
		if len(memory.reads) > maxPages {
			t.Errorf("%d pages were read", len(memory.reads))
		}
		text, _ := json.Marshal([]any{op, other, comm, rank, converted, memory.reads}) // plain values
		results[i] = string(text)
	}
	if diff := cmp.Diff(results[0], results[1]); diff != "" {
		t.Errorf("a used cache and a new one differ:\n%s", diff)
	}
}

func FuzzDamage(f *testing.F) {
	waiters, random := newWaiters(f), rand.NewChaCha8([32]byte{})
	for i := range 40 {
		damage := make([]byte, 16*i)
		_, _ = random.Read(damage) // it never fails
		f.Add(damage, uint64(i))
	}
	f.Fuzz(func(t *testing.T, damage []byte, handle uint64) {
		for _, w := range waiters {
			w.readDamaged(t, damage, handle)
		}
	})
}
