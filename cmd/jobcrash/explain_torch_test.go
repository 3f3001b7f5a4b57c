package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestExplainReadsFlightDumps(t *testing.T) {
	var paths []string
	for _, name := range []string{"gloo_0", "gloo_1"} {
		data, err := os.ReadFile("../../internal/hpc/torch/testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		// A dump from before the collective would tell nothing, and this machine's clock may be behind the recording's.
		if err := os.Chtimes(path, time.Time{}, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	for _, c := range []struct {
		args []string
		says string
	}{
		{paths, "rank 1 never reached the call in which rank 0 waited: all_reduce (collective 2) from <module> (dump.py:12)"},
		{paths[1:], "no rank is known to have held a collective up"},
		{[]string{paths[0], paths[0]}, "both dumps of rank 0"},
		{[]string{paths[0], "explain.go"}, "explain dumps and output separately"},
	} {
		var out strings.Builder
		if err := explainDumps(&out, c.args, false); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), c.says) {
			t.Errorf("%q gives %q, want %q", c.args, &out, c.says)
		}
	}
}
