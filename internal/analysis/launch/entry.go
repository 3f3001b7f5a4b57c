package launch

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
)

// Entry is the JSON of a Rank.
type Entry struct {
	Step       string            `json:"step"`
	Rank       int               `json:"rank"`
	Host       string            `json:"host"`
	PID        int               `json:"pid"`
	Role       string            `json:"role"`
	Core       bool              `json:"core"`
	Program    string            `json:"program"`
	Image      string            `json:"image,omitempty"`
	End        string            `json:"end"`
	CPUs       string            `json:"cpus,omitempty"`
	PeakMemory uint64            `json:"peak_memory,omitempty"`
	GPUs       []GPU             `json:"gpus,omitempty"`
	Truncated  bool              `json:"truncated,omitempty"`
	Progress   string            `json:"progress,omitempty"`
	Frames     []backtrace.Frame `json:"frames"`
	Call       *Call             `json:"call,omitempty"`
	// WaitsFor lists world ranks. WaitsForCount is set only if the list had to be cut short.
	WaitsFor      []int `json:"waits_for"`
	WaitsForCount int   `json:"waits_for_count,omitempty"`
}

// Entry unpacks the rank's part.
func (r *Rank) Entry() Entry {
	p := r.Process()
	return Entry{
		Step: r.Step, Rank: r.Rank, Host: r.Host, PID: r.PID, Role: r.Role.String(), Program: r.Program, Image: r.Image, End: r.End,
		Core: r.Node.Holds != nil && slices.ContainsFunc(p.Snapshots, func(s archive.Snapshot) bool { return r.Node.Holds(s.Core) }),
		CPUs: p.CPUs, PeakMemory: r.PeakMemory, GPUs: r.GPUs(), Truncated: r.Truncated, Progress: r.progress(),
		Frames: r.Stack.Frames, Call: r.ShownCall(), WaitsFor: r.WaitsFor.Ranks, WaitsForCount: r.WaitsFor.Count,
	}
}

// MarshalJSON leaves it to the caller's encoder whether HTML is escaped.
func (r *Rank) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	err := e.Encode(r.Entry())
	return text.Bytes(), err
}
