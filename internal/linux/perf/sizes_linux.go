package perf

import "math/bits"

// The recorder has no special priority, so it may not run at all while a launcher
// kills hundreds of threads. A burst stays whole because the rings can hold it.
const (
	leastEndings = 256 << 10
	leastTree    = 128 << 10
	// leastPerCPU is what three rings take at their smallest.
	leastPerCPU = leastEndings + leastEndings/2 + leastTree

	usualRing = 2 << 20
	burstRing = 256 * maxRecord
)

var mostRing = [purposes]int{forTree: 4 << 20, forHandled: 16 << 20, forEndings: 64 << 20}

// sizes are those of one CPU's rings.
type sizes [purposes]int

func (s sizes) total() int64 { return int64(s[forTree] + s[forHandled] + s[forEndings]) }

// firstSizes divides some bytes among the CPUs of a job of which nothing is known yet.
func firstSizes(bytes int64, cpus int) sizes {
	share := min(max(bytes/int64(cpus)*4/7, leastEndings), usualRing)
	size := 1 << (bits.Len64(uint64(share)) - 1)
	s := sizes{forTree: max(size/4, leastTree), forHandled: size / 2, forEndings: size}
	// Threads may start and die before the rings have had time to grow.
	for s[forEndings] < burstRing && cpus*s[forEndings] <= burstRing && int64(cpus*(2*s[forEndings]+size)) <= bytes {
		s[forEndings] *= 2
	}
	return s
}

// firstBytes is what a new job may take unasked: a third of what is left of half the allowance.
func firstBytes(limit, others int64) int64 { return (limit/2 - others) / 3 }

// Load is how many of a job's processes and threads are alive.
type Load struct{ Processes, Threads int }

// needs returns the sizes with which one CPU can take four times its even share
// of a burst, in which every process enters a handler and every thread ends.
func (l Load) needs(cpus int) sizes {
	room := func(samples int) int {
		samples = min(samples, (4*samples+cpus-1)/cpus) + 1
		return 1 << bits.Len(uint(samples*maxRecord-1))
	}
	return sizes{forHandled: room(l.Processes), forEndings: room(l.Threads)}
}

// growthLimits returns how far one job's rings may grow, and how far all jobs' may.
// What is held back lets jobs still start on the CPUs that this one does not have.
func growthLimits(limit int64, cpus, nodeCPUs int) (job, node int64) {
	nodeCPUs = max(nodeCPUs, cpus)
	heldBack := min(max(int64(nodeCPUs-cpus)*leastPerCPU, limit/8), limit/2)
	return max(limit/4, limit/int64(nodeCPUs)*int64(cpus)), limit - heldBack
}
