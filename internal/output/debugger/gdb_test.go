package debugger

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestForeignArchitectureTakesMultiarch(t *testing.T) {
	foreign := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	if gdb, err := findGDB(foreign); err != nil || filepath.Base(gdb) != "gdb-multiarch" {
		t.Errorf("found %q, %v", gdb, err)
	}
	dir := t.TempDir()
	plain, err := exec.LookPath("gdb")
	if err == nil {
		err = os.Symlink(plain, filepath.Join(dir, "gdb"))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if gdb, err := findGDB(foreign); err == nil || !strings.Contains(err.Error(), "install gdb-multiarch") {
		t.Errorf("with only the native gdb, found %q, %v", gdb, err)
	}
}
