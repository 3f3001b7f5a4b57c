// Package journal is how the plugin tells the epilog what a job's steps did on
// a node. Each step appends JSON lines to a file of its own in the spool.
package journal

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

// Step is a journal, read back.
type Step struct {
	Launch
	Tasks []Task
	Memory
}

// Memory is what the step's memory cgroup said when its last task exited.
type Memory struct {
	OOMKills    int    // processes of the step on this node that the OOM killer ended
	MemoryLimit uint64 // in bytes on this node, or 0 if there is none
}

// Task is a task's start and, if it came, its exit.
type Task struct {
	Start
	Exit *Exit
}

// IsRunning reports whether the task's process still exists.
func (t Task) IsRunning() bool {
	stat, err := procfs.ReadStat(t.PID)
	return t.Exit == nil && err == nil && stat.Born == t.Born
}

// Launch describes a step as its tasks are about to run.
type Launch struct {
	Time                 time.Time
	Job                  uint32
	Step                 string
	SLUID                string // if it names the job's cgroup
	Alias                string // as an array element; only the batch step can vouch for it
	Off                  bool   // the user opted out, and nothing below is recorded
	UID, GID             uint32
	Groups               []uint32
	NodeCount, TaskCount int
	SlurmVersion         string
	Cluster              string // as slurmstepd's own configuration names it
	Stepd, SlurmConf     string // the paths of slurmstepd and of that configuration, if it was told one
	Session              int    // slurmstepd's, which tasks inherit
	Args, Env            Strings
	Limits               []procfs.Limit
	CoreLimit            uint64 // set by the plugin, or 0
	CoreLimitKey         string // the setting behind it, if not capture.core_limit
	NoCore               NoCore // why the plugin set none
	Script               []byte
	ScriptError          string
}

// Start places a task.
type Start struct {
	Task, PID int
	Born      uint64 // in clock ticks since boot, which tells it from a later process with its pid
}

// Exit is a task's wait status, with what it reported before it ran.
type Exit struct {
	Time                time.Time
	Task                int
	Status              uint32
	Dir, Stdout, Stderr []byte
	JobName, Restarts   string
}

// line holds one of its fields.
type line struct {
	Launch *Launch `json:",omitempty"`
	Start  *Start  `json:",omitempty"`
	Exit   *Exit   `json:",omitempty"`
	Memory *Memory `json:",omitempty"`
}

// Strings are C strings. They pass through JSON as bytes, since they need not be UTF-8.
type Strings []string

// Get returns the value of a variable, where s is an environment.
func (s Strings) Get(name string) string {
	for _, v := range s {
		if rest, ok := strings.CutPrefix(v, name); ok && strings.HasPrefix(rest, "=") {
			return rest[1:]
		}
	}
	return ""
}

// MarshalJSON implements json.Marshaler.
func (s Strings) MarshalJSON() ([]byte, error) {
	var joined []byte
	for _, one := range s {
		joined = append(append(joined, one...), 0)
	}
	return json.Marshal(joined)
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Strings) UnmarshalJSON(data []byte) error {
	var joined []byte
	err := json.Unmarshal(data, &joined)
	all := strings.Split(string(joined), "\x00")
	*s = all[:len(all)-1]
	return err
}
