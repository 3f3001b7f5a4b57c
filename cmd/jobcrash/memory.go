package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// softMemory leaves room for the program's file within 512 MiB.
const softMemory = 480 << 20

// saveMemory is for a verb that needs only the analysis of a job, which may have a million ranks.
func saveMemory() {
	jobdata.LeavePacked = true
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400) // most of what is read is kept, so an early collection would free little
		limitGarbage(softMemory)
	}
}

// limitGarbage sets the runtime's limit on memory, and does so again after each collection. It raises the limit
// for a job that nearly fills it, since the collector would otherwise run without a pause.
func limitGarbage(limit int64) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	if live := int64(sample[0].Value.Uint64()); live > limit/7*6 {
		limit = live / 2 * 3
	}
	debug.SetMemoryLimit(limit)
	runtime.AddCleanup(new(*byte), limitGarbage, limit)
}
