package archive

import (
	"fmt"
	"slices"
	"time"
)

// Part is what one node saw of one attempt of a job. What its processes have in
// common is kept once, in tables that they refer to by index.
type Part struct {
	ID     string    `codec:"id"`
	Writer string    `codec:"writer,omitempty"` // version of jobcrash
	Start  time.Time `codec:"start,omitempty"`  // when the job reached this node
	End    time.Time `codec:"end,omitempty"`    // when it left
	Job    Job       `codec:"job"`
	Node   Node      `codec:"node"`
	// Ending is set when jobcrash itself cut the processes short, or left them running.
	Ending *Ending `codec:"ending,omitempty"`
	// Replaces has the ids of parts from gatherings that were interrupted. A reader ignores those.
	Replaces []string `codec:"replaces,omitempty"`
	// Secrets is set if the writer scrubbed the part, its images and its slim cores.
	Secrets *Secrets `codec:"secrets"`

	Steps     []Step    `codec:"steps,omitempty"`
	Processes []Process `codec:"processes,omitempty"`
	Texts     []Text    `codec:"texts,omitempty"`
	Gaps      []Gap     `codec:"gaps,omitempty"`
	Memory    Item      `codec:"memory,omitempty"` // holds the Image of each snapshot that has one
	// FlightDumps are those of this node's workers.
	FlightDumps []FlightDump `codec:"flight_dumps,omitempty"`
	// KernelEvents are those that may concern the job, oldest first.
	KernelEvents []KernelEvent `codec:"kernel_events,omitempty"`

	Modules      []Module   `codec:"modules,omitempty"`
	ModuleSets   [][]int    `codec:"module_sets,omitempty"` // indexes into Modules
	Stacks       []Stack    `codec:"stacks,omitempty"`
	Environments [][]string `codec:"environments,omitempty"` // NAME=value, sorted

	// Packed is set in place of Processes and the Tasks of each step, by Reader.ReadPacked.
	Packed *Packed `codec:"-"`
}

// Secrets tells of the values that a part's writer has hidden.
type Secrets struct {
	Fingerprints []Fingerprint `codec:"fingerprints,omitempty"`
}

// Fingerprint lets a reader recognize a secret in another node's part.
type Fingerprint struct {
	Length int `codec:"length"`
	// Anchor is the top 16 bits of the 64-bit product of 0x9e3779b97f4a7c15 and
	// the value's first six bytes, read as a big-endian number.
	Anchor uint16 `codec:"anchor"`
	// Digest is the first four bytes of the value's SHA-256, read the same way.
	Digest uint32 `codec:"digest"`
}

// Ending says why a capture by jobcrash run or snapshot stopped where it did.
type Ending struct {
	Reason string    `codec:"reason"`
	Time   time.Time `codec:"time,omitempty"`
}

// The reasons of an Ending.
const (
	EndingTimeout     = "timeout"     // of jobcrash run
	EndingInterrupted = "interrupted" // jobcrash run was told to end
	EndingNone        = "none"        // the processes ran on
)

// CommandStep is the ID of the step that stands for a command which no scheduler started.
const CommandStep = "command"

// Job identifies a job and says how its scheduler saw it end.
type Job struct {
	Cluster string `codec:"cluster,omitempty"`
	ID      uint32 `codec:"id,omitempty"`
	// Alias is the job's other name as an array element ("123_4") or a
	// component of a heterogeneous job ("123+1").
	Alias     string `codec:"alias,omitempty"`
	UID       uint32 `codec:"uid"`
	User      string `codec:"user,omitempty"`
	Name      string `codec:"name,omitempty"`
	Partition string `codec:"partition,omitempty"`
	Account   string `codec:"account,omitempty"`
	Dir       string `codec:"dir,omitempty"`
	// Nodes is the allocation as a host list, such as "n[001-128]".
	Nodes string `codec:"nodes,omitempty"`
	// Status is that of the batch script, and StepStatus the highest among the
	// steps. Both may read 0 when the scheduler ended the job, and Status 1 or
	// 0xfffffffe when it lost a node.
	Status     Status `codec:"status,omitempty"`
	StepStatus Status `codec:"step_status,omitempty"`
	Restarts   int    `codec:"restarts,omitempty"` // earlier attempts, as the job was told
}

// Node describes the machine that wrote a part.
type Node struct {
	Name         string `codec:"name"`               // as the scheduler knows it
	Hostname     string `codec:"hostname,omitempty"` // as the job's output prints it
	Arch         string `codec:"arch,omitempty"`     // "amd64" or "arm64"
	Kernel       string `codec:"kernel,omitempty"`
	OS           string `codec:"os,omitempty"`
	CPU          string `codec:"cpu,omitempty"`
	CPUFlags     string `codec:"cpu_flags,omitempty"`
	CPUs         int    `codec:"cpus,omitempty"`
	Memory       uint64 `codec:"memory,omitempty"` // bytes
	SlurmVersion string `codec:"slurm_version,omitempty"`
	UTCOffset    int    `codec:"utc_offset,omitempty"` // of the times that it prints, in seconds
	CorePattern  string `codec:"core_pattern,omitempty"`
	// The size of /dev/shm and what was free when the job had ended, in bytes.
	ShmSize uint64 `codec:"shm_size,omitempty"`
	ShmFree uint64 `codec:"shm_free,omitempty"`
	// Disks are the file systems of the job's directories, as they were when it had ended.
	Disks []Disk `codec:"disks,omitempty"`
	// GPUs are all of the node's, if the job showed some sign of having one.
	GPUs []GPU `codec:"gpus,omitempty"`
}

// Disk is the file system that holds Dir. Its sizes are in bytes, and what is free is what a user may take.
type Disk struct {
	Dir       string `codec:"dir"`
	Size      uint64 `codec:"size,omitempty"`
	Free      uint64 `codec:"free,omitempty"`
	Files     uint64 `codec:"files,omitempty"` // 0 if it has no limit on their number
	FreeFiles uint64 `codec:"free_files,omitempty"`
}

// Step is the share of a job step that ran on the node.
type Step struct {
	ID        string    `codec:"id"` // a number, "batch", "extern", "interactive" or CommandStep
	Start     time.Time `codec:"start,omitempty"`
	Args      []string  `codec:"args,omitempty"`
	Env       *Env      `codec:"env,omitempty"`
	Limits    []Limit   `codec:"limits,omitempty"`
	NodeCount int       `codec:"node_count,omitempty"` // in the whole step
	TaskCount int       `codec:"task_count,omitempty"` // in the whole step
	Tasks     []Task    `codec:"tasks,omitempty"`

	MemoryLimit uint64 `codec:"memory_limit,omitempty"` // bytes on this node
	OOMKills    int    `codec:"oom_kills,omitempty"`
}

// Task is a process that the scheduler started. Under an MPI launcher it is a
// proxy, not a rank.
type Task struct {
	ID     int    `codec:"id"` // within the step, across nodes
	PID    int    `codec:"pid"`
	Dir    string `codec:"dir,omitempty"`
	Stdout string `codec:"stdout,omitempty"` // empty unless it was a file
	Stderr string `codec:"stderr,omitempty"`
	Exit   *Exit  `codec:"exit,omitempty"`
}

// Limit is a resource limit, named as by prlimit(1) in lower case.
type Limit struct {
	Name string `codec:"name"`
	Soft uint64 `codec:"soft"`
	Hard uint64 `codec:"hard"`
}

// Unlimited is the value of a Limit that does not limit.
const Unlimited = ^uint64(0)

// The kinds of Text.
const (
	TextScript = "script"
	TextOutput = "output"
	// TextSideLog is a log that the program wrote beside its output.
	TextSideLog = "side-log"
	// TextKernel is the kernel's messages about hardware and file systems, a line each.
	TextKernel = "kernel"
)

// Text is a file the job ran or wrote. Of a long one only the ends are kept.
type Text struct {
	Kind string `codec:"kind"`
	Path string `codec:"path,omitempty"`
	Size int64  `codec:"size"`
	Head []byte `codec:"head,omitempty"`
	Tail []byte `codec:"tail,omitempty"`
	// PID is set for output that is kept because this process failed, and that the job's
	// output files lack. Unless it was read from a file, Path is only a description.
	PID int `codec:"pid,omitempty"`
}

// Gap is something that is missing from a part, and why.
type Gap struct {
	Message string `codec:"message"`
	Setting string `codec:"setting,omitempty"` // what to change to have it next time
}

// Bulk lists the items that the part refers to, sorted. They are written after
// the part, so some may be pending.
func (p *Part) Bulk() []Item {
	items, isAbsent := append(p.Cores(), p.Memory), func(i Item) bool { return i == "" }
	for _, m := range p.Modules {
		items = append(items, slices.DeleteFunc(m.Files(), isAbsent)...)
	}
	items = slices.DeleteFunc(items, isAbsent)
	slices.Sort(items)
	return slices.Compact(items)
}

// Cores lists those of the part's snapshots.
func (p *Part) Cores() []Item { return slices.Clone(p.listCores().all) }

// SlimCores lists those of Cores that are slim.
func (p *Part) SlimCores() []Item { return slices.Clone(p.listCores().slim) }

type coreList struct{ all, slim []Item }

func (p *Part) listCores() (cores coreList) {
	if p.Packed != nil {
		return p.Packed.cores
	}
	for i := range p.Processes {
		for j := range p.Processes[i].Snapshots {
			if s := &p.Processes[i].Snapshots[j]; s.Core != "" {
				if cores.all = append(cores.all, s.Core); s.Slim {
					cores.slim = append(cores.slim, s.Core)
				}
			}
		}
	}
	return cores
}

// Limits on a stack and on a process.
const (
	MaxFrames    = 16384
	MaxSnapshots = 256
)

// check makes it safe to follow every index and item name in the part.
func (p *Part) check() error {
	var err error
	index := func(table string, i, first, length int) {
		if i < first || i >= length {
			err = fmt.Errorf("it refers to %s %d of %d", table, i, length)
		}
	}
	env := func(e *Env) {
		if e != nil {
			index("environment", e.Base, 0, len(p.Environments))
		}
	}
	for _, s := range p.Steps {
		env(s.Env)
	}
	for _, set := range p.ModuleSets {
		for _, m := range set {
			index("module", m, 0, len(p.Modules))
		}
	}
	for _, s := range p.Stacks {
		index("frame", len(s.Frames), 0, MaxFrames+1)
		for _, f := range s.Frames {
			index("module", f.Module, None, len(p.Modules))
		}
	}
	for i := range p.Processes {
		proc := &p.Processes[i]
		env(proc.Env)
		index("snapshot", len(proc.Snapshots), 0, MaxSnapshots+1)
		index("module set", proc.Modules, None, len(p.ModuleSets))
		for _, s := range proc.Snapshots {
			for _, t := range s.Threads {
				index("stack", t.Stack, 0, len(p.Stacks))
			}
			if s.FaultFrame != 0 && len(s.Threads) > 0 && err == nil {
				index("frame", s.FaultFrame, 0, len(p.Stacks[s.Threads[0].Stack].Frames))
			}
		}
	}
	named := func(items ...Item) {
		for _, item := range items {
			if item != "" && !item.Valid() {
				err = fmt.Errorf("it refers to an item named %q", item)
			}
		}
	}
	named(p.Memory)
	named(p.listCores().all...)
	for i := range p.Modules {
		named(p.Modules[i].Files()...)
	}
	return err
}
