package finding

import (
	"slices"

	"github.com/jobcrash/jobcrash/internal/analysis/witness"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

func init() { register(110, "kernel-message", kernelMessage) }

func kernelMessage(j *Job) *Finding {
	// The nodes that the verdict names come first.
	logged := func(blamed bool) witness.Facts {
		return lists.Where(j.Facts, func(f *witness.Fact) bool {
			return f.Witness == witness.Kernel && slices.Contains(j.Verdict.Hosts, f.Hosts[0]) == blamed
		})
	}
	all := append(logged(true), logged(false)...)
	if all == nil {
		return nil
	}
	nodes := lists.Map(all, func(f *witness.Fact) string { return f.Hosts[0] })
	return &Finding{
		Message:  sentence("The kernel on %s reported on hardware or a file system during the job: %.200s", phrase.FewOf(slices.Compact(nodes)), all[0].Said.Message),
		Evidence: lists.Map(all[:min(len(all), maxEvidence)], func(f *witness.Fact) string { return f.Hosts[0] + " " + f.Said.Text }),
		Advice:   "On a shared node this may concern another job. If the failure stays with that node, avoid it with --exclude and tell the administrators.",
	}
}
