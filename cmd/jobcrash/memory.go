package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/jobcrash/jobcrash/internal/storage/jobdata"
)

// softMemory leaves room for the program's file within 512 MiB.
const softMemory = 464 << 20

// saveMemory is for a verb that needs only the analysis of a job, which may have a million ranks.
func saveMemory() {
	jobdata.LeavePacked = true
	if os.Getenv("GOMEMLIMIT") == "" {
		limitGarbage(softMemory)
	}
}

// limitGarbage sets the runtime's limit on memory, and does so again after each collection. A job that needs more
// than least gets a third more than is in use. Under a fixed limit, the collector would run without a pause.
func limitGarbage(least int64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(least, int64(live[0].Value.Uint64())/3*4))
	runtime.AddCleanup(new(*byte), limitGarbage, least)
}
