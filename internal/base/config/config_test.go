package config

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestPath(t *testing.T) {
	for _, test := range []struct{ flag, variable, want string }{
		{"/flag", "/variable", "/flag"},
		{"", "/variable", "/variable"},
		{"", "", DefaultPath},
	} {
		t.Setenv("JOBCRASH_CONFIG", test.variable)
		if got := Path(test.flag); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"8GiB": "8 GiB", "8g": "8 GiB", " 1.5 mib ": "1.5 MiB", "500 MB": "476.84 MiB", "1023": "1023 B", "0 B": "0 B",
	} {
		if got, err := parseSize(text); err != nil || got.String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "GiB", "-1", "1,5 GiB", "1.5", "1.000", "8 XB", "8 gigs", "8 EiB", "unlimited"} {
		if got, err := parseSize(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestDurationsPrintAsWritten(t *testing.T) {
	for _, text := range []string{"30m", "2h", "1h30m", "10s", "1m10s", "7d"} {
		if got, err := parseDuration(text); err != nil || got.String() != text {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestParseLocation(t *testing.T) {
	for text, want := range map[string]Location{
		"s3://bucket":       {Bucket: "bucket"},
		"s3://bucket/a/b/":  {Bucket: "bucket", Prefix: "a/b/"},
		"file:///shared/x/": {Dir: "/shared/x"},
	} {
		if got, err := ParseLocation(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range Default().keys() {
		if !strings.Contains(string(page), "| `"+k.name+"` |") {
			t.Errorf("docs/configuration.md has no row for %s", k.name)
		}
	}
}

func TestImportsNoNetworkCode(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq(string(imports)) {
		if name == "net" || strings.HasPrefix(name, "net/") {
			t.Errorf("%s would be linked into slurmstepd", name)
		}
	}
}
