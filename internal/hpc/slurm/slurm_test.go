package slurm

import (
	"strings"
	"testing"
)

func TestExpandHosts(t *testing.T) {
	for list, want := range map[string]string{
		"":                 "",
		"n1":               "n1",
		"n[08-10,7],gpu1":  "n08 n09 n10 n7 gpu1",
		"r[1-2]n[1-2]-ib":  "r1n1-ib r1n2-ib r2n1-ib r2n2-ib",
		"a[9-10],b[001],c": "a9 a10 b001 c",
	} {
		if hosts, err := ExpandHosts(list); err != nil || strings.Join(hosts, " ") != want {
			t.Errorf("%q: got %q, %v; want %q", list, hosts, err, want)
		}
	}
	for _, list := range []string{"n[1", "n[2-1]", "n[x]", "n[0-4000000000]", "n[1-999][1-999]"} {
		if hosts, err := ExpandHosts(list); err == nil {
			t.Errorf("%q: got %d hosts, want an error", list, len(hosts))
		}
	}
}

func TestParseJobName(t *testing.T) {
	for text, want := range map[string]string{"123": "123", "123_4": "123_4", "123+0": "123+0", "0123_04": "123_4"} {
		if name, ok := ParseJobName(text); !ok || name.String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, name, ok, want)
		}
	}
	for _, text := range []string{"", "x", "12_", "1_2_3", "4294967296", "-1", "1.zip"} {
		if _, ok := ParseJobName(text); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestOutputPath(t *testing.T) {
	env := map[string]string{"SLURM_JOB_ID": "12", "SLURM_JOB_NAME": "tide", "SLURM_JOB_NODELIST": "n[3-4]", "SLURM_JOB_SLUID": "s8FX"}
	for pattern, want := range map[string]string{
		"":             "/work/slurm-12.out",
		"%x/%4j.%N.%%": "/work/tide/0012.n3.%",
		"%b.%2r.%S":    "/work/4.00.s8FX",
		`/logs/\%j`:    "/logs/%j",
	} {
		if got := OutputPath(pattern, "/work", func(name string) string { return env[name] }); got != want {
			t.Errorf("%q: got %q, want %q", pattern, got, want)
		}
	}
}
