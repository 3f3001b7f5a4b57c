// Package soak_test runs many jobs, in peace and under faults, and accounts for
// every one. "make soak" runs the long versions.
package soak_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// Other labs share the cgroup tree, where only a job's id tells whose a group is.
func TestMain(m *testing.M) { lab.Main(m, lab.Options{FirstJob: 5_000_000, RiskOverwrite: true}) }

func scaled(short, full int) int {
	if os.Getenv("JOBCRASH_SOAK") == "full" {
		return full
	}
	return short
}

// ours lists jobcrash's processes on a node whose arguments hold text.
func ours(l *lab.T, node, text string) (found []lab.Process) {
	for _, p := range l.Processes(node) {
		if strings.HasSuffix(p.Args[0], "jobcrash") && strings.Contains(strings.Join(p.Args[1:], " "), text) {
			found = append(found, p)
		}
	}
	return found
}

func isWhole(r *probe.Report) bool {
	return len(r.Ranks) == 1 && r.Ranks[0].Core && r.Ranks[0].Calls("store") && r.Verdict.Signal == "SIGSEGV"
}
