// Package slim_test asks gdb whether a slim core shows what the full one does.
package slim_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jobcrash/jobcrash/test/coretest"
)

func slimmed(t *testing.T, full string, limit int64) string {
	t.Helper()
	slim := coretest.Open(t, full).Slim(limit)
	data, err := io.ReadAll(slim)
	if err != nil || int64(len(data)) != slim.Size || slim.Size > limit {
		t.Fatalf("read %d bytes of a slim core of %d, under a limit of %d: %v", len(data), slim.Size, limit, err)
	}
	if bytes.Contains(data, bytes.Repeat([]byte{2}, 4096)) {
		t.Error("the shared mapping was kept")
	}
	coretest.Write(t, full+".slim", data)
	return full + ".slim"
}

// state needs the link map, libthread_db, TLS and the data segment.
func state(t *testing.T, program, core string) string {
	t.Helper()
	out := coretest.Run(t, "gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-ex", `echo STATE\n`,
		"-ex", "info sharedlibrary", "-ex", "thread apply all print own", "-ex", "print *table", "-ex", "print global", program, core)
	_, out, _ = strings.Cut(out, "STATE\n")
	return out
}

func TestGDBSeesTheSame(t *testing.T) {
	for mode, compiler := range map[string]string{"fault": "mpicc.openmpi", "handler": "mpicc.mpich", "overflow": "mpicc.mpich"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			program := coretest.Compile(t, compiler, "testdata/threads.c", "-g", "-pthread")
			full := coretest.Crash(t, "env", "UCX_TLS=self", "OMPI_MCA_btl=self", "OMPI_MCA_pml=ob1",
				"OMPI_MCA_ess_singleton_isolated=1", program, mode)
			slim := slimmed(t, full, 1<<30)
			// The heap and the shared mapping have 32 MiB each.
			if slim, full := len(coretest.Read(t, slim)), len(coretest.Read(t, full)); full-slim < 60<<20 {
				t.Errorf("the slim core has %d bytes of %d", slim, full)
			}
			want := coretest.GDB(t, program, full)
			if diff := cmp.Diff(want, coretest.GDB(t, program, slim)); diff != "" || len(want) < 5 {
				t.Errorf("frames of %d threads (-full +slim):\n%s", len(want), diff)
			}
			got := state(t, program, slim)
			if diff := cmp.Diff(state(t, program, full), got); diff != "" || !strings.Contains(got, "= 703") || !strings.Contains(got, "= 4711") ||
				!strings.Contains(got, "= 815") {
				t.Errorf("libraries and variables (-full +slim):\n%s\n%s", diff, got)
			}
			if _, env, err := coretest.Open(t, slimmed(t, full, 1<<20)).Strings(); len(env) == 0 {
				t.Errorf("a tight limit lost the environment: %v", err)
			}
		})
	}
}
