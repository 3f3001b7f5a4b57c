package corefile_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/stack/corefile"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

func TestGDBReadsWrittenCores(t *testing.T) {
	for _, arch := range []procstate.Arch{procstate.AMD64, procstate.ARM64} {
		threads := []procstate.Thread{{TID: 12}, {TID: 11}}
		threads[0].Registers.Set(arch.PC(), 0x401234)
		threads[0].Registers.Set(arch.SP(), 0x7000000)
		var core bytes.Buffer
		name := filepath.Join(t.TempDir(), "core")
		err := corefile.Write(&core, &corefile.Process{
			Arch: arch, PID: 11, Args: []string{"app", "\x1b[31m"}, Signal: signals.BUS, Threads: threads,
			Memory: procstate.Segments{{Address: 0x7000000, Data: []byte("earlier\x00")}, {Address: 0x7000000, Data: []byte("later..\x00")}},
		})
		if err == nil {
			err = os.WriteFile(name, core.Bytes(), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		gdb := exec.Command("gdb-multiarch", "-nx", "-batch", "-c", name, "-ex", "p/x $pc", "-ex", "x/s $sp", "-ex", "info threads")
		gdb.Env = []string{}
		out, err := gdb.CombinedOutput()
		for _, want := range []string{"$1 = 0x401234", `"earlier"`, "(LWP 12)", "LWP 11", "app ?[31m", "signal SIGBUS"} {
			if err != nil || !strings.Contains(string(out), want) {
				t.Errorf("%s: no %q (%v):\n%s", arch, want, err, out)
			}
		}
	}
}
