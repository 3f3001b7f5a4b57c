package shell

import (
	"strings"
	"testing"
)

func TestReadArguments(t *testing.T) {
	for command, want := range map[string]string{
		"bash run.sh a": "run.sh", "bash -eo pipefail run.sh": "run.sh", "bash -lc true name": "true", "bash -- run.sh": "run.sh",
		"bash -s -- private": "", "bash --rcfile private": "", "bash -i": "",
	} {
		if _, got, inline := ReadArguments(strings.Fields(command)); got != want || inline != (want == "true") {
			t.Errorf("%s: got %q, %v", command, got, inline)
		}
	}
}
