//go:build conda

package torch_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/probe"
)

// Debian's PyTorch has no flight recorder.
func TestDumps(t *testing.T) {
	for name, words := range map[string]string{
		"all_reduce": "all_reduce (collective 2 of process group 1)",
		"differ":     "(collective 2 of process group 1): rank 1 called broadcast",
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			job := s.submit("export GIVE_UP=5 TORCH_FR_DUMP_TEMP_FILE=dump_\n" + onOneNode + name)
			pids := s.awaitHang(3)
			s.blamesRank1(probe.Show(t, s.T, job), "exit", pids, words)
			if text := probe.Jobcrash(t, s.T, job, "explain", "dump_0", "dump_1", "dump_2"); !strings.Contains(text, words) {
				t.Errorf("explain does not say %q:\n%s", words, text)
			}
		})
	}
}
