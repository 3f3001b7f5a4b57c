package policy

import (
	"bytes"
	"os"
	"testing"

	"github.com/jobcrash/jobcrash/internal/linux/procfs"
)

func TestDescriptionOutlastsTheProcess(t *testing.T) {
	status := procfs.ReadStatus(os.Getpid())
	if d := Describe("/proc/self", status, 0); d.Args != nil || d.Env != nil {
		t.Error("strings were read unasked")
	}
	d := Describe("/proc/self", status, 1<<20)
	if !bytes.HasPrefix(d.Args, []byte(os.Args[0]+"\x00")) {
		t.Errorf("the arguments are %q", d.Args)
	}
	var p Tracked
	p.NoteDescription(d)
	p.NoteDescription(Describe(t.TempDir(), "", 1<<20)) // as of a process that has gone
	if p.Dir == "" || p.CPUs == "" || p.PeakMemory == 0 || len(p.Limits) != len(procfs.Resources) {
		t.Errorf("got %+v", p.Process)
	}
}
