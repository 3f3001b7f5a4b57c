// Package stepd_test checks what the plugin owes to a newer slurmstepd than the lab's.
package stepd_test

import (
	"cmp"
	"os"
	"os/exec"
	"testing"
)

func TestEverySIGCHLDReachesTheSignalfd(t *testing.T) {
	const script = `
		flock . make -s install PREFIX="$1" DESTDIR= >/dev/null
		cc -pthread -I"$2/include" -Iplugin/dispatch -o "$1/lib/jobcrash/host" \
			test/stepd/testdata/host.c plugin/dispatch/library.c plugin/dispatch/sigchld.c -ldl
		"$1/lib/jobcrash/host"`
	cmd := exec.Command("sh", "-ec", script, "sh", t.TempDir(), cmp.Or(os.Getenv("SLURM_PREFIX"), "/usr"))
	cmd.Dir, cmd.Stderr = "../..", t.Output()
	if out, err := cmd.Output(); err != nil || string(out) != "0 missed, 0 with a handler\n" {
		t.Errorf("%v: %s", err, out)
	}
}
