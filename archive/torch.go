package archive

import "time"

// FlightDump sums up one rank's dump of PyTorch's flight recorder.
type FlightDump struct {
	Rank   int            `codec:"rank"`
	Path   string         `codec:"path,omitempty"`
	Time   time.Time      `codec:"time,omitempty"` // when it was written
	Groups []ProcessGroup `codec:"groups,omitempty"`
}

// ProcessGroup is how far a rank had come in one of its groups. Collectives count from 1, alike on all members.
type ProcessGroup struct {
	Name        string `codec:"name"` // the same on all members, and "0" for the default group
	Description string `codec:"description,omitempty"`
	Backend     string `codec:"backend,omitempty"` // "nccl" or "gloo"
	Members     []Run  `codec:"members,omitempty"` // world ranks; none if the dump does not tell
	// Enqueued is the last collective that the rank had begun, and Completed the last before one that was pending.
	Enqueued  int64 `codec:"enqueued"`
	Completed int64 `codec:"completed"`
	// Collective is the first that was pending, or else the last.
	Collective *FlightEntry `codec:"collective,omitempty"`
}

// FlightEntry is one collective of a rank.
type FlightEntry struct {
	Sequence int64     `codec:"sequence"`
	Name     string    `codec:"name"`            // such as "all_reduce"
	Input    string    `codec:"input,omitempty"` // how many elements, and of which type: "12 Float"
	Time     time.Time `codec:"time,omitempty"`  // when it was enqueued
	Frames   []Frame   `codec:"frames,omitempty"`
}
