package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// The recorder, the epilog and every worker are this binary, so each job waits for all its initialisers.
// Build a table on first use instead, with sync.OnceValue or lazy.Regexp.
func TestInitialisersAreLight(t *testing.T) {
	// The total counts the libraries too, and those of the tests.
	const eachOwn, allOwn, total, beforeEarly = 12 << 10, 80 << 10, 960 << 10, 64 << 10
	cmd := exec.Command("jobcrash", "version")
	cmd.Env = append(os.Environ(), "GODEBUG=inittrace=1")
	trace, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, trace)
	}
	var own, all int
	for line := range strings.Lines(string(trace)) {
		var name string
		var at, took float64
		var bytes int
		if _, err := fmt.Sscanf(line, "init %s @%f ms, %f ms clock, %d bytes", &name, &at, &took, &bytes); err != nil {
			continue
		}
		if strings.HasSuffix(name, "/run/early") && all > beforeEarly {
			t.Errorf("%s comes after initialisers of %d bytes, so run waits for two starts in turn", name, all)
		}
		if all += bytes; !strings.HasPrefix(name, "github.com/jobcrash/") {
			continue
		}
		if own += bytes; bytes > eachOwn {
			t.Errorf("%s allocates %d bytes at every start, want at most %d", name, bytes, eachOwn)
		}
	}
	t.Logf("jobcrash's packages allocate %d bytes, and all packages %d", own, all)
	if own == 0 || own > allOwn || all > total {
		t.Errorf("want at most %d and %d bytes; GODEBUG=inittrace=1 gave:\n%s", allOwn, total, trace)
	}
}
