package main

import "github.com/jobcrash/jobcrash/internal/storage/jobdata"

// saveMemory is for a verb that needs only the analysis of a job, which may have a million ranks.
func saveMemory() {
	jobdata.LeavePacked = true
}
