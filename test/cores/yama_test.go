package cores_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// The pattern sends cores nowhere, and Yama lets only an ancestor attach.
func TestRunAndSnapshotOnALockedDownKernel(t *testing.T) {
	l := lab.Use(t)
	sysctl(t, "kernel.core_pattern", "|/bin/false")
	sysctl(t, "kernel.yama.ptrace_scope", "1")
	dir := l.Dir(lab.User1)
	out := l.Run(lab.User1, dir, "sh", "-c", "jobcrash run -o a.zip -- sh -c '"+crasher(l)+" 1; exit 1'; jobcrash show --json a.zip")
	if !strings.Contains(out.Stderr, "died of SIGSEGV") || !strings.Contains(out.Stdout, `"core": true`) {
		t.Errorf("run: %+v", out)
	}
	out = l.Run(lab.User1, dir, "sh", "-c", "sleep 600 & jobcrash snapshot --pid $!; kill $!")
	if !strings.Contains(out.Stderr, "kernel.yama.ptrace_scope is 1") || !strings.Contains(out.Stderr, "jobcrash run") {
		t.Errorf("snapshot: %+v", out)
	}
}
