//go:build linux

package gather

import (
	"cmp"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/verdict"
	"github.com/jobcrash/jobcrash/internal/capture/observation"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// decision says whether the evidence is to be kept.
type decision struct {
	evidence evidence
	verdict  verdict.Verdict
	failed   bool
	ignored  bool // capture.ignore names this kind of failure
}

// decide adds the job's output to the part, since the judge reads that too, and asks the judge.
func decide(e evidence) decision {
	dumped := len(e.cores)+len(e.request.Piped) > 0
	known := e.request.Failed || dumped
	if !known && len(e.Processes) == 0 {
		return decision{}
	}
	e.addOutput()
	output := e.outputElsewhere()
	judge := analysis.JudgeNode
	if e.request.isRunning() {
		judge = judgeRunning
	}
	v, failed := judge(e.Part, output...)
	if !known && failed && v.Fact.FailedStep && !e.ranScript() {
		v, failed = judge(e.withBatchScript(), output...)
	}
	kind := v.Kind
	if !dumped {
		kind = cmp.Or(v.Ending(), kind)
	}
	ignored := slices.Contains(e.request.Capture.Ignore, kind) && !e.request.Final && e.request.Interim != Stuck
	return decision{evidence: e, verdict: v, failed: known || failed, ignored: ignored}
}

// IsOrigin reports whether a traced process, judged alone, caused its own end.
func IsOrigin(request *Request, p *observation.Process, modules *symbols.Cache) bool {
	source := Source{Name: archive.SourceTracer, Processes: []*observation.Process{p}, Symbols: modules, WhyNoCore: whyTracerMissed}
	v, _ := analysis.JudgeNode(buildProcesses(findInputs(request, source)).Part)
	return len(v.Origins) > 0
}
