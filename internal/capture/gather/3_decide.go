//go:build linux

package gather

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/unwind"
)

// decision says whether the evidence is to be kept.
type decision struct {
	evidence evidence
	verdict  verdict
	failed   bool
	ignored  bool // capture.ignore names this kind of failure
}

// verdict is what the later stages need of the judge's opinion of this node.
type verdict struct {
	kind    string
	ending  string // Slurm's reason, if that is the verdict
	failed  bool   // the node's own evidence shows a failure
	hang    bool
	origins []origin
}

type origin struct {
	rank int
	dir  string
}

// decide adds the job's output to the part, since the judge reads that too, and asks the judge.
func decide(e evidence) decision {
	dumped := len(e.cores)+len(e.request.Piped) > 0
	known := e.request.Failed || dumped
	if !known && len(e.Processes) == 0 {
		return decision{}
	}
	e.addOutput()
	v := judge(e.Part, e.outputElsewhere()...)
	kind := v.kind
	if !dumped {
		kind = cmp.Or(v.ending, kind)
	}
	return decision{evidence: e, verdict: v, failed: known || v.failed, ignored: slices.Contains(e.request.Capture.Ignore, kind)}
}

// IsOrigin reports whether a traced process, judged alone, caused its own end.
func IsOrigin(request *Request, p *observation.Process, modules *symbols.Cache) bool {
	source := Source{Name: archive.SourceTracer, Processes: []*observation.Process{p}, Symbols: modules, WhyNoCore: whyTracerMissed}
	return len(judge(buildProcesses(findInputs(request, source)).Part).origins) > 0
}

func judge(part *archive.Part, output ...archive.Text) verdict {
	full, failed := analysis.JudgeNode(part, output...)
	v := verdict{kind: full.Kind, ending: full.Ending(), failed: failed, hang: full.Hang}
	for _, r := range full.Origins {
		v.origins = append(v.origins, origin{r.Rank, r.Process.Dir})
	}
	return v
}

func isApplication(f unwind.Frame) bool {
	return f.Module != nil && backtrace.IsApplication(f.Module.Path, f.Function)
}
