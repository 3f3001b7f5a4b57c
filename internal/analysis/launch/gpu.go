package launch

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// GPU is one that a process had, as archive.GPU and archive.GPUUse describe it.
type GPU struct {
	BusID   string `json:"bus_id"`
	Device  string `json:"device"`
	Model   string `json:"model"`
	UUID    string `json:"uuid"`
	MIG     string `json:"mig,omitempty"`
	Driver  string `json:"driver"`
	Version string `json:"driver_version"`
	Unsure  bool   `json:"unsure,omitempty"`
}

// Kind returns what like GPUs have in common: "NVIDIA H100, nvidia driver 550.54.15".
func (g GPU) Kind() string {
	return strings.TrimPrefix(strings.TrimSpace(g.Model+", "+g.Driver+" driver "+g.Version), ", ")
}

// Name tells it from the node's others: "0000:3b:00.0 GPU-5fd4...".
func (g GPU) Name() string {
	return strings.Join(strings.Fields(g.BusID+" "+g.UUID+" "+g.MIG), " ")
}

// maxGPUs is more than any node has. A part with more is forged.
const maxGPUs = 128

// GPUs returns the node's.
func (n *Node) GPUs() []archive.GPU { return n.Node.GPUs[:min(len(n.Node.GPUs), maxGPUs)] }

// GPUsOf returns those that a process had.
func (n *Node) GPUsOf(p *archive.Process) []GPU { return lists.Map(usesOf(p), n.DescribeGPU) }

func usesOf(p *archive.Process) []archive.GPUUse { return p.GPUs[:min(len(p.GPUs), maxGPUs)] }

// DescribeGPU adds what the node knows of a GPU.
func (n *Node) DescribeGPU(use archive.GPUUse) GPU {
	g := lists.Find(n.GPUs(), func(g archive.GPU) bool { return g.BusID == use.BusID })
	return GPU{use.BusID, g.Device, g.Model, g.UUID, use.MIG, g.Driver, g.Version, use.Unsure}
}

// UseOf returns how a process had the GPU that an event is about, or nil.
func UseOf(p *archive.Process, e *archive.KernelEvent) *archive.GPUUse {
	if i := slices.IndexFunc(usesOf(p), func(use archive.GPUUse) bool { return e.Concerns(use.BusID) }); i >= 0 {
		return &p.GPUs[i]
	}
	return nil
}

// Lineage returns a process and its ancestors, as far as they were kept.
func (n *Node) Lineage(p *archive.Process) (line []*archive.Process) {
	for ; p != nil && len(line) < maxDepth; p = n.byPID(p.Parent) {
		line = append(line, p)
	}
	return line
}

// OutcomeOf returns the end of a process that need not be a rank.
func (n *Node) OutcomeOf(p *archive.Process) (Outcome, Motion) { return n.outcomeOf(p), n.motionOf(p) }
