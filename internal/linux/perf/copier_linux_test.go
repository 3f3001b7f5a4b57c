package perf

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func copierOf(r *ring) *copier {
	return &copier{Session: &Session{rings: []*ring{r}, filling: Batch{Records: make([]byte, 0, batchSize)}}, fds: make([]unix.PollFd, 1)}
}

func TestBellIsMutedOnlyWhileRecordsCome(t *testing.T) {
	runtime.LockOSThread() // the thread is changed, so it ends with the test
	var first unix.CPUSet
	first.Set(0)
	on, err := openCPU(0, firstSizes(0, 1))
	if err := errors.Join(err, unix.SchedSetaffinity(0, &first)); err != nil {
		t.Fatal(err)
	}
	for _, to := range []int{on.bell.fd, on.rings[forTree].fd} {
		attr := newAttr(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_DUMMY)
		attr.Bits = attr.Bits&^unix.PerfBitDisabled | unix.PerfBitComm
		fd, err := unix.PerfEventOpen(&attr, 0, 0, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err := errors.Join(err, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, to)); err != nil {
			t.Fatal(err)
		}
		defer unix.Close(fd)
	}
	c := copierOf(on.rings[forTree])
	for _, step := range []struct{ unmute, heard bool }{{false, true}, {false, false}, {true, true}} {
		if step.unmute && !c.unmute() {
			t.Error("no bell was muted")
		}
		before := on.bell.page.Data_head
		if err := os.WriteFile("/proc/thread-self/comm", []byte("renamed"), 0); err != nil {
			t.Fatal(err)
		}
		if found, _ := c.round(); !found || (on.bell.page.Data_head != before) != step.heard {
			t.Errorf("%+v: the tree's ring had a record: %v; the bell went from %d to %d", step, found, before, on.bell.page.Data_head)
		}
	}
}

func TestRecordFromTheFutureIsTaken(t *testing.T) {
	sample := fault(StackSize, nil)
	binary.LittleEndian.PutUint64(sample[16:], math.MaxInt64)
	r := &ring{purpose: forEndings}
	r.page, r.data = &unix.PerfEventMmapPage{Data_head: uint64(len(sample))}, make([]byte, 256<<10)
	copy(r.data, sample)
	c := copierOf(r)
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
