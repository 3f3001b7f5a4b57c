// Package cores_test crashes jobs in the VM under each kind of core_pattern.
package cores_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/coretest"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{VM: true}) }

// node runs every job. The lab's nodes share a kernel, which has one pattern.
const node = "n1"

const mib = 1 << 20

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sysctl(t *testing.T, name, value string) {
	t.Helper()
	path := "/proc/sys/" + strings.ReplaceAll(name, ".", "/")
	before := coretest.Read(t, path)
	t.Cleanup(func() { check(t, os.WriteFile(path, before, 0)) })
	check(t, os.WriteFile(path, []byte(value), 0))
	if now := strings.TrimSpace(string(coretest.Read(t, path))); now != value {
		t.Fatalf("%s was cut to %q", name, now)
	}
}

// configure switches the recorder off, so that any stack comes from a core.
func configure(l *lab.T, capture string) {
	l.SetConfig(l.Config() + "\n[recorder]\nenabled = false\n[capture]\ndump_timeout = '10m'\n" + capture + "\n")
}

func crasher(l *lab.T) string { return l.Compile(lab.Program{Source: "testdata/crash.c"}) }

func submit(l *lab.T, script string, args ...string) *lab.TestJob {
	return l.Submit(lab.User1, l.Dir(lab.User1), script, append(args, "--nodelist="+node)...)
}

func glob(t *testing.T, elements ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(elements...))
	check(t, err)
	return paths
}

// smallDisk mounts a file system that only the node sees, and returns the test's way to it.
func smallDisk(t *testing.T, l *lab.T, dir, options string) string {
	t.Helper()
	onNode := func(args ...string) {
		if out := l.Exec(lab.Command{Node: node, Args: args}); out.Status != 0 {
			t.Fatalf("%q: %+v", args, out)
		}
	}
	onNode("mount", "--mkdir", "-t", "tmpfs", "-o", options, "tmpfs", dir)
	t.Cleanup(func() { onNode("umount", "--lazy", dir) })
	return fmt.Sprintf("/proc/%d/root%s", l.SlurmdPID(node), dir)
}

// archivedCores checks that each of the job's cores is whole as a file, and
// counts those that hold at least size bytes and those that do not.
func archivedCores(t *testing.T, l *lab.T, job *lab.TestJob, size int) (large, small int) {
	t.Helper()
	probe.Jobcrash(t, l, job, "extract", job.ID, "x")
	for _, path := range glob(t, job.Dir, "x/cores/*.core") {
		if core := coretest.Open(t, path); core.Missing > 0 {
			t.Errorf("%s lacks %d bytes", path, core.Missing)
		}
		if len(coretest.Read(t, path)) >= size {
			large++
		} else {
			small++
		}
	}
	return large, small
}

func wantStacks(t *testing.T, r *probe.Report, ranks int) {
	t.Helper()
	for _, k := range r.Ranks {
		if k.Core && k.Calls("store") && k.Calls("main") {
			ranks--
		}
	}
	if ranks != 0 {
		t.Errorf("%d ranks lack a core or a stack:\n%s", ranks, r.Text)
	}
}

func wantOneGap(t *testing.T, r *probe.Report, setting, text string) {
	t.Helper()
	count := 0
	for _, g := range r.Gaps {
		if g.Setting == setting && strings.Contains(g.Message, text) {
			count++
		}
	}
	if count != 1 {
		t.Errorf("%d gaps name %q and say %q: %+v", count, setting, text, r.Gaps)
	}
}
