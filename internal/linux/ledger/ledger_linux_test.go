package ledger

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"testing"
)

func open(t *testing.T, dir string, r Resource, job uint32) *Account {
	a, err := Open(dir, r, job, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { a.Close() })
	return a
}

func TestClaimsAddUpAndEndWithTheirHolder(t *testing.T) {
	dir := t.TempDir()
	first, last, me := open(t, dir, Rings, 0), open(t, dir, Rings, math.MaxUint32), open(t, dir, Rings, 7)
	err := errors.Join(first.Claim(3<<20, 8<<20), last.Claim(4<<20, 8<<20), open(t, dir, Recordings, 0).Claim(1<<30, 1<<30))
	if err != nil || me.Others() != 7<<20 {
		t.Fatalf("the others hold %d (%v)", me.Others(), err)
	}
	if err := me.Claim(2<<20, 8<<20); !errors.Is(err, ErrSpent) || first.Others() != 4<<20 {
		t.Errorf("a claim beyond the ceiling gave %v and left %d", err, first.Others())
	}
	if err := errors.Join(last.Claim(1<<20, 0), first.Close()); err != nil || me.Others() != 1<<20 {
		t.Errorf("after lowering and closing, the others hold %d (%v)", me.Others(), err)
	}
}

func TestClaimsAtOnceStayUnderTheCeiling(t *testing.T) {
	dir := t.TempDir()
	var granted atomic.Int64
	var all sync.WaitGroup
	for job := range uint32(128) {
		a := open(t, dir, Rings, job)
		all.Go(func() {
			if a.Claim(1<<20, 40<<20) == nil {
				granted.Add(1 << 20)
			}
		})
	}
	all.Wait()
	if held := open(t, dir, Rings, 999).Others(); held == 0 || held > 40<<20 || held != granted.Load() {
		t.Errorf("%d bytes are held and %d were granted", held, granted.Load())
	}
}
