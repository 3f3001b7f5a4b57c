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
	if os.Getenv("GOMEMLIMIT") == "" {
		memoryLimit{bytes: softMemory}.watch()
	}
}

// memoryLimit is the runtime's limit on memory. It rises for a job that does not fit,
// since the collector would otherwise run without a pause.
type memoryLimit struct {
	bytes int64
	// tight counts the collections in a row that left the limit nearly filled. One alone
	// shows little, as all that was allocated while it ran counts as live.
	tight int
}

// watch sets the limit, and runs again after each collection.
func (l memoryLimit) watch() {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	if live := int64(sample[0].Value.Uint64()); live < l.bytes/8*7 {
		l.tight = 0
	} else if l.tight++; l.tight == 2 || live > l.bytes {
		l = memoryLimit{bytes: live / 2 * 3}
	}
	debug.SetMemoryLimit(l.bytes)
	runtime.AddCleanup(new(*byte), memoryLimit.watch, l)
}
