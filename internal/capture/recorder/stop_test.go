//go:build linux

package recorder

import (
	"os/exec"
	"testing"
)

func TestAKillShowsUntilTheProcessIsReaped(t *testing.T) {
	cmd := exec.Command("sleep", "600")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	pid := cmd.Process.Pid
	before := isKilled(pid)
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	killed := isKilled(pid)
	_ = cmd.Wait() // it reports the kill
	if reaped := isKilled(pid); before || !killed || reaped {
		t.Errorf("alive %v, killed %v, reaped %v", before, killed, reaped)
	}
}
