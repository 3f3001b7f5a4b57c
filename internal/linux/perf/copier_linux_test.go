package perf

import (
	"encoding/binary"
	"math"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestRecordFromTheFutureIsTaken(t *testing.T) {
	sample := fault(StackSize, nil)
	binary.LittleEndian.PutUint64(sample[16:], math.MaxInt64)
	r := &ring{page: &unix.PerfEventMmapPage{Data_head: uint64(len(sample))}, data: make([]byte, 256<<10), purpose: forEndings}
	copy(r.data, sample)
	c := copier{Session: &Session{rings: []*ring{r}, filling: Batch{Records: make([]byte, 0, batchSize)}}, fds: make([]unix.PollFd, 1)}
	c.round()
	if _, more := c.round(); more || len(c.filling.Records) == 0 {
		t.Error("the record still waits after two rounds, so the copier would spin")
	}
}

func TestBrokenDescriptorMakesTheCopierRest(t *testing.T) {
	var pipe [2]int
	if err := unix.Pipe(pipe[:]); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(pipe[0])
	unix.Close(pipe[1])
	c := copier{Session: &Session{}, fds: []unix.PollFd{{Fd: -1}, {Fd: int32(pipe[0]), Events: unix.POLLIN}}}
	start := time.Now()
	// A slow machine can only lengthen the wait.
	if c.wait(false); time.Since(start) < treePause {
		t.Error("the copier went on at once after POLLHUP")
	}
}

func TestRefusedRingLeavesNoOther(t *testing.T) {
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(open)
	}
	before := descriptors()
	// The kernel refuses a size that is no power of two.
	if _, err := openCPU(0, sizes{forTree: leastTree, forHandled: leastTree, forEndings: 3 * leastTree}); err == nil || descriptors() != before {
		t.Errorf("%d descriptors were left open (%v)", descriptors()-before, err)
	}
}
