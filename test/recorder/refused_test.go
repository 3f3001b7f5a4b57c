package recorder_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// A container's root often lacks these capabilities.
func TestRefusedPerfEventsCostOnlyTheSamples(t *testing.T) {
	l := useOnce(t)
	installed, wrapper := lab.Prefix+"/bin/jobcrash", filepath.Join(l.Dir(lab.Root), "wrapper")
	script := "#!/bin/sh\nexec setpriv --bounding-set=-sys_admin,-perfmon " + filepath.Dir(wrapper) + "/jobcrash \"$@\"\n"
	if err := os.WriteFile(wrapper, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	onNode := func(script string) {
		out := l.Exec(lab.Command{Node: "n1", Args: []string{"sh", "-ec", script, installed, wrapper}})
		if out.Status != 0 {
			t.Fatal(out.Stderr)
		}
	}
	onNode(`touch ${1%/*}/jobcrash; mount --bind $0 ${1%/*}/jobcrash; mount --bind $1 $0`)
	defer onNode(`umount --lazy $0 ${1%/*}/jobcrash`)

	job := submit(t, l, lab.User1, "srun --quiet sh -c 'exit 3' 2>/dev/null; echo status $?")
	r := job.read()
	r.wantGap("perf events were refused", "")
	if out := job.Output(); !strings.HasPrefix(out, "status 3\n") || len(r.steps) != 2 || len(r.processes) > 0 {
		t.Errorf("%d steps, %d processes, output %q", len(r.steps), len(r.processes), out)
	}
}
