//go:build linux

package look

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/perf"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

const (
	maxThreads = 1024
	// maxSamplers bounds the rings that one process has at a time.
	maxSamplers = 8
	// runTimeout is how long a runnable thread may wait for a CPU.
	runTimeout = 5 * time.Second
	// sampleTimeout is how long all the threads of a process may take.
	sampleTimeout = 20 * time.Second
	arch          = procstate.Arch(runtime.GOARCH)
)

var (
	errGone   = errors.New("the process has ended")
	errLocked = errors.New("a process's memory could not be read in time")
)

// Thread is a sample with its body, as a recording stores them.
type Thread struct {
	observation.Sample
	Body []byte
}

// memory is an open /proc/PID/mem.
type memory struct{ *os.File }

func (m memory) ReadMemory(address uint64, p []byte) int {
	n, _ := m.ReadAt(p, int64(address)) // the count shows any failure
	return n
}

// startSampling samples in the background, since a page fault on a dead mount can lock a process's memory for good.
// Such a process is left out until that read has returned.
func (t *Target) startSampling() (wait func() ([]Thread, error)) {
	if !t.sampling.CompareAndSwap(false, true) {
		return func() ([]Thread, error) { return nil, errLocked }
	}
	var threads []Thread
	done, deadline := make(chan error, 1), time.Now().Add(sampleTimeout)
	go func() {
		var err error
		threads, err = sampleThreads(t.PID, t.file)
		t.sampling.Store(false)
		done <- err
	}()
	return func() ([]Thread, error) {
		select {
		case err := <-done:
			return threads, err
		case <-time.After(max(time.Until(deadline), time.Millisecond)):
			return nil, errLocked
		}
	}
}

// sampleThreads returns the main thread first. A thread that is left out could release the
// others, so there is an error unless all that still live have been sampled.
func sampleThreads(pid int, file *os.File) (threads []Thread, err error) {
	waiting, samplers := procfs.Threads(pid), map[int]*perf.Sampler{}
	if len(waiting) > maxThreads {
		return nil, errors.New("a process has more than " + strconv.Itoa(maxThreads) + " threads")
	}
	buffer := make([]byte, perf.StackSize)
	isDone := func(tid int) bool {
		if s := samplers[tid]; s != nil {
			if taken := s.Samples(); len(taken) > 0 && taken[0].PID == pid {
				threads = append(threads, Thread{observation.Sample{TID: tid}, append(taken[0].AppendRegisters(nil), taken[0].Stack...)})
				return true
			}
		}
		t, gone := sampleSleeper(pid, tid, memory{file}, buffer)
		if t != nil {
			threads = append(threads, *t)
		} else if !gone && err == nil && samplers[tid] == nil && len(samplers) < maxSamplers {
			var s *perf.Sampler
			if s, err = perf.SampleOnce(tid); err == nil {
				samplers[tid] = s
			} else if errors.Is(err, unix.ESRCH) {
				err, gone = nil, true
			}
		}
		return t != nil || gone
	}
	for delay, deadline := time.Millisecond, time.Now().Add(runTimeout); ; delay = min(2*delay, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			err = errors.New("a thread got no CPU in " + runTimeout.String())
		}
		waiting = slices.DeleteFunc(waiting, func(tid int) bool {
			done := err != nil || isDone(tid)
			if s := samplers[tid]; done && s != nil {
				s.Close()
				delete(samplers, tid)
				deadline = time.Now().Add(runTimeout)
			}
			return done
		})
		if len(waiting) == 0 {
			break
		}
		time.Sleep(delay)
	}
	if err == nil && len(threads) == 0 {
		err = errGone
	}
	slices.SortFunc(threads, func(a, b Thread) int { return int(uint32(a.TID-pid)) - int(uint32(b.TID-pid)) })
	return threads, err
}

// sampleSleeper returns nil for a thread that runs. Of one that sleeps, the kernel tells only pc and sp.
func sampleSleeper(pid, tid int, m memory, buffer []byte) (t *Thread, gone bool) {
	path := procfs.Path(pid, "task/"+strconv.Itoa(tid)+"/syscall")
	before := procfs.Read(path, 256)
	words := strings.Fields(string(before))
	if len(words) < 3 {
		return nil, len(words) == 0
	}
	sp, _ := strconv.ParseUint(words[len(words)-2], 0, 64) // the kernel wrote them
	pc, _ := strconv.ParseUint(words[len(words)-1], 0, 64)
	stack := procstate.Read(m, sp, buffer)
	if sp == 0 || !bytes.Equal(before, procfs.Read(path, 256)) {
		return nil, sp == 0
	}
	body := make([]byte, observation.RegistersSize, observation.RegistersSize+len(stack))
	binary.LittleEndian.PutUint64(body[8*arch.SP():], sp)
	binary.LittleEndian.PutUint64(body[8*arch.PC():], pc)
	return &Thread{observation.Sample{TID: tid, Asleep: true}, append(body, stack...)}, false
}
