//go:build linux

// Package gather builds a node's part from what a job left behind. It opens and
// parses what the job's user controls, so it must run with that user's rights.
package gather

import (
	"cmp"
	"io"
	"os"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/linux/kernellog"
	"github.com/jobcrash/jobcrash/internal/secret"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// Request says what to gather.
type Request struct {
	// Part has the fields that Slurm vouches for; the rest is to be filled in.
	Part      archive.Part
	HetLeader uint32
	Journal   journal.Job
	Capture   config.Capture
	Summary   observation.Summary
	Kernel    kernellog.Excerpt
	// Piped are the cores that the pipe handler took.
	Piped []corepipe.Entry
	// Output is the pattern of the script's error file as Slurm gives it, or "".
	Output string
	// Failed means that the job is known to have ended abnormally. Otherwise
	// nothing is written unless the stacks or a core show a failure.
	Failed bool
	// OutputStart has the sizes that output files had before the job, where that is known.
	OutputStart map[string]int64
	// Unsaved means that the part is only to be shown, so nobody misses its bulk.
	Unsaved bool
}

// Sink takes the part, and then each item that it refers to. The cores come in
// the order of their numbers. An error ends the gathering.
type Sink interface {
	Part(*archive.Part) error
	// Bulk reports whether the item is safe. If not, the sink has noted the gap.
	Bulk(Bulk) (sealed bool, err error)
	// Done comes last. After it, the files that sealed cores came from are removed.
	Done() error
}

// Bulk is an item other than a part.
type Bulk struct {
	Item    archive.Item
	What    string // as a gap would call it
	SHA256  []byte // of a file
	Content io.Reader
}

// gatherer is the state of one Run.
type gatherer struct {
	*archive.Builder
	request *Request
	source  string // of the snapshots that are not cores
	symbols *symbols.Cache
	modules map[*symbols.Module]int
	secrets *secret.Set
	room    int64 // what is left of the node's limit

	recorded []*observation.Process // the first of the part's processes, in the same order
	images   []imageLoader
	losses   []loss

	missingPython map[int]error // by pid
}

// Run gathers and hands the result to sink. record is the recorder's file, which may be empty,
// and piped are those of the request's piped cores.
func Run(request *Request, record *io.SectionReader, piped []*os.File, sink Sink) error {
	g := newGatherer(request, archive.SourceRecorder, symbols.NewCache(symbols.Options{}))
	defer g.symbols.Close()
	g.readRecording(record)
	return g.run(append(g.pipedSources(piped), g.findSources()...), sink)
}

func newGatherer(request *Request, source string, modules *symbols.Cache) *gatherer {
	g := &gatherer{
		Builder: archive.NewBuilder(new(request.Part)), request: request, source: source, room: int64(request.Capture.NodeLimit),
		symbols: modules, modules: map[*symbols.Module]int{}, secrets: secret.NewSet(request.Capture.Redact),
	}
	g.Node.CorePattern = readProc("sys/kernel/core_pattern")
	return g
}

func (g *gatherer) run(sources []*source, sink Sink) (err error) {
	request := g.request
	if !request.Failed && len(sources)+len(request.Piped)+len(g.recorded) == 0 {
		return nil
	}
	g.addSteps()
	g.addRecorded()
	cores := g.addCores(sources)
	dumped := len(cores)+len(request.Piped) > 0
	if !request.Failed && !dumped && len(g.recorded) == 0 {
		return nil
	}
	g.noteMissingCores(cores)
	g.noteMissingPython()
	g.addTexts()
	g.describeModules()
	verdict, failed := analysis.JudgeNode(g.Part, g.outputElsewhere()...)
	if !dumped && !failed && !request.Failed {
		return nil
	}
	kind := verdict.Kind
	if !dumped {
		kind = cmp.Or(verdict.Ending(), kind)
	}
	if slices.Contains(request.Capture.Ignore, kind) {
		return g.finish(cores, sink)
	}
	g.describeNode()
	g.measureSharedMemory()
	g.addSideLogs(verdict.Origins)
	g.addKernelMessages()
	var files []Bulk
	if request.Capture.StacksOnly {
		if !request.Unsaved {
			g.AddGap("capture.stacks_only", "no cores, memory or binaries were kept")
		}
	} else {
		// A core is of little use without its binaries, so they have first claim on the room.
		files = g.planFiles()
		g.planCores(cores)
	}
	g.digestModules()
	g.scrub()
	if err := sink.Part(g.Part); err != nil {
		return err
	}
	if request.Capture.Notice {
		g.addNotice(verdict)
	}
	if err := g.sendImages(sink); err != nil {
		return err
	}
	if cores, err = g.sendCores(cores, sink); err != nil {
		return err
	}
	for _, file := range files {
		if _, err := sink.Bulk(file); err != nil {
			return err
		}
	}
	return g.finish(cores, sink)
}

// finish removes those of the cores that exist only for jobcrash.
func (g *gatherer) finish(cores []*core, sink Sink) error {
	if err := sink.Done(); err != nil {
		return err
	}
	for _, c := range cores {
		if c.piped == nil && !c.systemd && g.byKernel(c) && g.onlyForUs(c) {
			c.remove()
		}
	}
	return nil
}

// reserve takes size bytes of the node's limit, or notes that what is left out.
func (g *gatherer) reserve(what string, size int64) bool {
	if size > g.room {
		cut := corepipe.OverNodeLimit(g.request.Capture)
		g.AddGap(cut.Setting, "%s (%s) was not kept: %s", what, config.Size(size), cut.Reason)
		return false
	}
	g.room -= size
	return true
}
