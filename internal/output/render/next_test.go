package render_test

import (
	"testing"

	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/test/replay"
)

// The recordings hold no memory, so none of them can be debugged. test/report has a job that can.
func TestReplayNext(t *testing.T) {
	for _, c := range [][3]string{
		{"matrix/TestMatrix/segv/mpich-srun", "4711", "jobcrash stacks 4711 --rank 2"},
		{"matrix/TestMatrix/exit-3/mpich-srun", "-odd name.zip", "jobcrash stacks './-odd name.zip' --rank 1"},
		{"matrix/TestMatrix/deadlock-scancel/mpich-srun", "4711", "jobcrash stacks 4711"},
		{"scenarios/TestRefusedMemory", "4711", "jobcrash stacks 4711"},
		{"scenarios/TestScript/python-ranks", "4711", "jobcrash report 4711"},
		{"scenarios/TestScript/command", "4711", "jobcrash report 4711"},
		{"scenarios/TestScript/exit", "4711", "jobcrash report 4711"},
		{"scenarios/TestCrashedLauncher", "4711", "jobcrash report 4711"},
		{"hangs/TestVerdict/cycle/cancelled -n2", "4711", "jobcrash show 4711"},
		{"hangs/TestVerdict/cycle/cancelled -n2", "early.zip", ""},
		{"matrix/TestMatrix/segv/mpich-srun", "", ""},
	} {
		r := replay.Report(t, c[0])
		if r.Evidence.Name = c[1]; render.Next(r).Command != c[2] {
			t.Errorf("%s as %q: %q, not %q", c[0], c[1], render.Next(r).Command, c[2])
		}
	}
}
