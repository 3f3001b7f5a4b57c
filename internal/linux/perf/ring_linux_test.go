package perf

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRingCutsOutUnusedStackWhereverItWraps(t *testing.T) {
	const size = 128 << 10
	for _, filled := range []int{0, 13, StackSize} {
		stack := bytes.Repeat([]byte{0x5a}, filled)
		sample := fault(StackSize, stack)
		for _, before := range []int{8, 16, 200, len(sample) - 8, size} {
			start := uint64(size - before)
			r := &ring{page: &unix.PerfEventMmapPage{Data_head: start + uint64(len(sample))}, data: make([]byte, size), tail: start}
			copy(r.data, sample[copy(r.data[start:], sample):])
			if !r.peek() || r.next != 99 {
				t.Fatalf("%d bytes before the end: no record of time 99", before)
			}
			taken := r.take(nil)
			got, rest, err := layout.Parse(taken)
			if err != nil || len(rest) > 0 || !bytes.Equal(got.Stack, stack) || len(taken) > filled+512 || r.peek() {
				t.Errorf("%d bytes before the end: %d of %d stack bytes in %d, error %v", before, len(got.Stack), filled, len(taken), err)
			}
		}
	}
}
