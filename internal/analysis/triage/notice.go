package triage

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

func readLog(parts []*archive.Part, texts []archive.Text) *joblog.Log {
	for _, p := range parts {
		texts = append(texts, p.Texts...)
	}
	log := new(joblog.Log)
	for _, t := range texts {
		if t.Kind == archive.TextOutput {
			// Reading from memory cannot fail.
			_ = log.Scan(bytes.NewReader(t.Head))
			_ = log.Scan(bytes.NewReader(t.Tail))
		}
	}
	return log
}

// notice is why the job was ended from outside. Its kind is "" if it was not.
type notice struct {
	kind, ending, summary string
	hosts                 []string
	time                  time.Time // zero if unknown
}

// notices is in order of precedence: a job is requeued because of something else.
var notices = []struct {
	event joblog.Kind
	notice
}{
	{joblog.NodeFailure, notice{kind: KindNodeFailure, ending: "node-failure", summary: "a node failed"}},
	{joblog.Preempted, notice{kind: KindCancelled, ending: "preemption", summary: "it was preempted"}},
	{joblog.TimeLimit, notice{kind: KindTimeout, ending: "timeout", summary: "it reached its time limit"}},
	{joblog.Requeued, notice{kind: KindCancelled, ending: "cancelled", summary: "it was cancelled and requeued"}},
	{joblog.Cancelled, notice{kind: KindCancelled, ending: "cancelled", summary: "it was cancelled"}},
}

var ownNotices = map[string]notice{
	archive.EndingTimeout:     {kind: KindTimeout, ending: "timeout", summary: "it reached its time limit"},
	archive.EndingInterrupted: {kind: KindCancelled, ending: "cancelled", summary: "it was interrupted"},
	archive.EndingNone:        {kind: KindNone, summary: "it is running"},
}

// findNotice prefers Slurm's reason, since Slurm may be what interrupted jobcrash run.
func findNotice(nodes []*Node, log *joblog.Log) notice {
	found := slurmNotice(nodes, log)
	for _, n := range nodes {
		if e := n.Ending; e != nil {
			if found.kind == "" || e.Reason == archive.EndingNone {
				found = ownNotices[e.Reason]
			}
			if found.time.IsZero() || e.Time.Before(found.time) {
				found.time = e.Time
			}
		}
	}
	return found
}

// slurmNotice reads the reason from the job's output, the only place where Slurm
// gives it to a node.
func slurmNotice(nodes []*Node, log *joblog.Log) notice {
	script := scriptExit(nodes)
	// The file may be shared with other jobs, or appended to by each attempt.
	ours := func(e joblog.Event) bool {
		const slack = 5 * time.Second
		if n := nodes[0]; n.Job.Restarts > 0 && !e.Time.IsZero() &&
			e.Time.Add(slack-time.Duration(n.Node.UTCOffset)*time.Second).Before(n.Start) {
			return false
		}
		return e.Job == "" || slices.ContainsFunc(nodes, func(n *Node) bool { return e.Job == strconv.Itoa(int(n.Job.ID)) })
	}
	ranItsCourse := script != nil && script.Status != 0 && script.Status.Signal() == 0 && script.Status == nodes[0].Job.Status
	var found notice
	for _, candidate := range notices {
		for _, e := range log.Events {
			// Slurm also cancels a step whose task failed, and says no more than that.
			if e.Kind != candidate.event || !ours(e) || e.Kind == joblog.Cancelled && e.Step != "" ||
				ranItsCourse && e.Step == "" && e.Job != "" {
				continue
			}
			if found.kind == "" {
				found = candidate.notice
			}
			if e.Kind == joblog.NodeFailure && e.Host != "" {
				found.hosts, _ = slurm.ExpandHosts(e.Host) // what is no host list names no host
				found.summary = "node " + e.Host + " failed"
			}
		}
	}
	if script == nil {
		return found
	}
	if signal := script.Status.Signal(); signal == signals.TERM || signal == signals.KILL {
		if found.kind == "" && !slurm.IsScriptStatus(uint32(nodes[0].Job.Status)) {
			found = notice{kind: KindUnknown, summary: "Slurm ended it, and its output does not say why,"}
		}
		found.time = script.Time
	}
	return found
}

func scriptExit(nodes []*Node) *archive.Exit {
	for _, n := range nodes {
		for _, s := range n.Steps {
			if s.ID == slurm.BatchStep && len(s.Tasks) > 0 {
				return s.Tasks[0].Exit
			}
		}
	}
	return nil
}
