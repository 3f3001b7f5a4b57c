//go:build linux

package gather

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"os"
	"slices"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/version"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// Hostname returns the name of this node, as Slurm knows it if that can be told.
func Hostname() string {
	return cmp.Or(mpi.Host(os.Getenv), readProc("sys/kernel/hostname"))
}

// NewTracedRequest describes a job of the calling user that has been here since start.
func NewTracedRequest(cfg *config.Config, id uint32, start time.Time) *Request {
	r := &Request{Capture: cfg.Capture, Part: archive.Part{
		Writer: version.Version, Start: start, End: time.Now(), Node: archive.Node{Name: Hostname()},
		Job: archive.Job{
			ID: id, Cluster: cmp.Or(os.Getenv("SLURM_CLUSTER_NAME"), cfg.Cluster, "local"), UID: uint32(os.Getuid()), User: os.Getenv("USER"),
		},
	}}
	r.Capture.Notice, r.Capture.Ignore = false, nil // the user has asked for this one
	return r
}

// Traced is Run for the processes that a tracer saw. Its cores come as piped ones.
func Traced(request *Request, processes []*observation.Process, modules *symbols.Cache, piped []*os.File, sink Sink) error {
	g := newGatherer(request, archive.SourceTracer, modules)
	g.recorded = processes
	for _, gap := range request.Summary.Gaps {
		g.AddGap(gap.Setting, "%s", gap.Message)
	}
	for _, p := range processes {
		if p.LostThreads > 0 {
			g.AddGap("", "%d threads of pid %d did not stop, and have no stack", p.LostThreads, p.PID)
		}
	}
	return g.run(g.pipedSources(piped), sink)
}

// IsOrigin reports whether a process, judged alone, has brought about its own end.
func IsOrigin(request *Request, p *observation.Process, modules *symbols.Cache) bool {
	g := newGatherer(request, archive.SourceTracer, modules)
	g.recorded = []*observation.Process{p}
	g.addRecorded()
	g.describeModules()
	verdict, _ := analysis.JudgeNode(g.Part)
	return len(verdict.Origins) > 0
}

// stateOf digests the application's frames of every thread. What lies within
// them is left out, as a library that waits keeps polling and counting.
func stateOf(space *symbols.Space, s *procstate.Snapshot) uint64 {
	digest, buffer := fnv.New64a(), make([]byte, 64<<10)
	for _, t := range s.Threads {
		frames := unwind.Thread(space, s, t).Frames
		i := slices.IndexFunc(frames, func(f unwind.Frame) bool {
			return f.Module != nil && backtrace.IsApplication(f.Module.Path, f.Function)
		})
		if i < 0 {
			continue
		}
		registers := unwind.RegistersAt(space, s, t, frames[:i])
		registers.Set(s.Arch.PC(), uint64(frames[i].Line)) // a loop that only spins stays on its line
		for n := range procstate.NumRegisters {
			value, _ := registers.Get(n)
			digest.Write(binary.LittleEndian.AppendUint64(nil, value))
		}
		sp, _ := registers.Get(s.Arch.SP())
		digest.Write(buffer[:s.Memory.ReadMemory(sp, buffer)])
	}
	return digest.Sum64()
}
