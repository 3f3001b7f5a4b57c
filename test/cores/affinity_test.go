package cores_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

// This needs the VM, whose kernel forgets a thread's CPUs when it changes cpuset. The
// script is moved into the recorder's cgroup, the step starts there, and the script
// is handed back when jobcrash is switched off.
func TestJobKeepsItsCPUs(t *testing.T) {
	l := lab.Use(t)
	slurmd := fmt.Sprint(l.SlurmdPID(node))
	l.Shell(node, "taskset -a -p -c 0 $1", slurmd)
	t.Cleanup(func() { l.Shell(node, "taskset -a -p ff $1", slurmd) })
	job := submit(l, `cpus='grep -h Cpus_allowed_list /proc/self/status'
		$cpus; srun $cpus; taskset -p -c 1 $$ >/dev/null
		grep -q jobcrash /proc/self/cgroup && echo recorded
		group=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
		while [ -d $group ]; do sleep 0.1; done; $cpus`)
	job.AwaitOutput("recorded")
	off := filepath.Join(filepath.Dir(lab.ConfigFile), "jobcrash.off")
	check(t, os.WriteFile(off, nil, 0o644))
	t.Cleanup(func() { check(t, os.Remove(off)) })
	job.Wait()
	if want := "Cpus_allowed_list:\t0\nCpus_allowed_list:\t0\nrecorded\nCpus_allowed_list:\t1\n"; job.Output() != want {
		t.Errorf("the job said:\n%s", job.Output())
	}
}
