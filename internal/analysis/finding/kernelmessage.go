package finding

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/triage"
)

func kernelMessage(j *job) *triage.Finding {
	var nodes, lines []string
	first := ""
	for _, n := range j.Nodes {
		for _, t := range n.Texts {
			if t.Kind != archive.TextKernel {
				continue
			}
			logged := strings.Split(strings.TrimSpace(string(t.Head)), "\n")
			_, message, _ := strings.Cut(logged[0], " ")
			for i := range logged {
				logged[i] = n.Host + " " + logged[i]
			}
			if slices.Contains(j.Verdict.Hosts, n.Host) {
				nodes, lines, first = slices.Insert(nodes, 0, n.Host), append(logged, lines[:min(len(lines), maxEvidence)]...), message
			} else {
				nodes, lines, first = append(nodes, n.Host), append(lines, logged...), cmp.Or(first, message)
			}
		}
	}
	if nodes == nil {
		return nil
	}
	return &triage.Finding{
		Message:  sentence("The kernel on %s reported on hardware or a file system during the job: %.200s", triage.FewOf(nodes), first),
		Evidence: lines[:min(len(lines), maxEvidence)],
		Advice:   "On a shared node this may concern another job. If the failure stays with that node, avoid it with --exclude and tell the administrators.",
	}
}
