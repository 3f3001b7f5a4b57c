// Package debug_test opens real jobs in gdb, and names their frames after the fact.
package debug_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

// crash runs a script and fetches its job as job.zip, and without cores as small.zip.
func crash(t *testing.T, l *lab.T, dir, script string, sbatchArgs ...string) *lab.TestJob {
	t.Helper()
	job := l.Submit(lab.User1, dir, script, sbatchArgs...)
	probe.Settle(l, job)
	probe.Jobcrash(t, l, job, "fetch", "-o", "job.zip", job.ID)
	probe.Jobcrash(t, l, job, "fetch", "--no-cores", "-o", "small.zip", job.ID)
	return job
}

// shell runs a script that must succeed, and returns all that it printed.
func shell(t *testing.T, l *lab.T, dir, script string, args ...string) string {
	t.Helper()
	out := l.Run(lab.User1, dir, append([]string{"bash", "-ec", script, "bash"}, args...)...)
	if out.Status != 0 {
		t.Fatalf("%s: %+v", script, out)
	}
	return out.Stdout + out.Stderr
}

// at returns the place of a mark as gdb and jobcrash print it.
func at(t *testing.T, source, mark string) string {
	t.Helper()
	return fmt.Sprintf("%s:%d", source, probe.Line(t, filepath.Join("testdata", source), mark))
}

func want(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, w := range wanted {
		if !strings.Contains(text, w) {
			t.Errorf("no %q in:\n%.6000s", w, text)
		}
	}
}

func reject(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, u := range unwanted {
		if strings.Contains(text, u) {
			t.Errorf("%q in:\n%.6000s", u, text)
		}
	}
}
