package codec_test

import (
	"encoding/binary"
	"io"
	"runtime"
	"strconv"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/coretest"
)

// BenchmarkCoreGrowth stores ever larger cores of numbers. The largest has more pages than a pool remembers.
func BenchmarkCoreGrowth(b *testing.B) {
	pattern := coretest.Read(b, rankCores(b, "noisy", 1)[0])
	pattern = append([]byte(nil), pattern[1<<20:][:8<<20]...)
	for _, mib := range []int64{100, 1000, 10000} {
		b.Run(strconv.FormatInt(mib, 10)+"MiB", func(b *testing.B) {
			core, before := &endlessCore{pattern: pattern}, liveHeap()
			spent := cpuTime(func() {
				w := archive.NewWriter(io.Discard)
				if err := archive.NewPool(4).WriteCore(w, "cores/p.0", io.LimitReader(core, mib<<20)); err != nil {
					b.Fatal(err)
				}
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(spent.Seconds()*1024/float64(mib), "cpu-s/GiB")
			b.ReportMetric(float64(core.peak-before)/(1<<20), "heap-MiB")
		})
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// endlessCore repeats a pattern, and numbers its pages so that no two are the same. It notes the peak of the live heap.
type endlessCore struct {
	pattern      []byte
	offset, peak uint64
}

func (c *endlessCore) Read(p []byte) (int, error) {
	const pageSize, between = 4096, 64 << 20
	at := c.offset % uint64(len(c.pattern))
	if at%pageSize == 0 {
		binary.LittleEndian.PutUint32(c.pattern[at:], uint32(c.offset/pageSize))
	}
	if c.offset%between == 0 {
		c.peak = max(c.peak, liveHeap())
	}
	n := copy(p, c.pattern[at:at+pageSize-at%pageSize])
	c.offset += uint64(n)
	return n, nil
}
