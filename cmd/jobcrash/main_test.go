package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobcrash/jobcrash/archive"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"jobcrash": main}) }

func TestScripts(t *testing.T) {
	released := func(env *testscript.Env) error {
		dir, err := filepath.Abs("testdata")
		env.Setenv("FORMAT1", filepath.Join(dir, "format1"))
		env.Setenv("FORMAT2", filepath.Join(dir, "format2"))
		return err
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: released, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"status": status, "archives": writeArchives, "arrive": arrive, "fail": fail, "crashed": crashed,
	}})
}

// status N ARGS runs jobcrash and checks its exit status.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	var exit interface{ ExitCode() int }
	if errors.As(ts.Exec("jobcrash", args[1:]...), &exit) {
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// writeArchives writes good.zip, whose names are hostile, and a cut and an altered copy.
func writeArchives(ts *testscript.TestScript, _ bool, _ []string) {
	var out bytes.Buffer
	w := archive.NewWriter(&out)
	part := &archive.Part{
		ID: "p", Job: archive.Job{ID: 7, Name: "a\x1b[2Jb", Status: 3 << 8, Nodes: "n[1-2]"}, Node: archive.Node{Name: "n1", Kernel: "6.1"},
		Texts: []archive.Text{{Kind: "../..", Path: "../../escaped", Size: 2, Head: []byte("hi")}},
	}
	ts.Check(errors.Join(w.WritePart(part), w.Close()))
	good := out.Bytes()
	altered := bytes.Clone(good)
	altered[80] ^= 1
	for name, data := range map[string][]byte{"good.zip": good, "cut.zip": good[:len(good)/2], "altered.zip": altered} {
		ts.Check(os.WriteFile(ts.MkAbs(name), data, 0o600))
	}
}
