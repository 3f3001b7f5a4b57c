package perf

import "testing"

const defaultLimit = 256 << 20

func TestEveryCPUOfANodeCanStartAJob(t *testing.T) {
	for _, cpus := range []int{2, 64, 128, 256} {
		var taken int64
		for range cpus {
			taken += firstSizes(firstBytes(defaultLimit, taken), 1).total()
		}
		if taken > defaultLimit {
			t.Errorf("%d jobs of one CPU start with %d MiB", cpus, taken>>20)
		}
		if _, node := growthLimits(defaultLimit, 1, cpus); defaultLimit-node < int64(cpus-1)*leastPerCPU {
			t.Errorf("on %d CPUs, growth can leave only %d MiB for new jobs", cpus, (defaultLimit-node)>>20)
		}
	}
}

func TestRingsHoldABurst(t *testing.T) {
	burst := Load{Processes: 64, Threads: 256}
	for cpus, wantKiB := range map[int]int{1: 32 << 10, 4: 32 << 10, 16: 8 << 10, 64: 2 << 10} {
		if got := burst.needs(cpus)[forEndings]; got != wantKiB<<10 {
			t.Errorf("each of %d CPUs needs %d KiB, not %d", cpus, got>>10, wantKiB)
		}
	}
}
