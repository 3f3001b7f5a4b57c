package observation

import (
	"fmt"
	"strings"
	"testing"
)

func TestErrorsKeepWholeLastLines(t *testing.T) {
	var e Errors
	for i := range 5000 {
		e.Add([]byte("line "), false)
		e.Add(fmt.Appendf(nil, "%d\n", i), false)
		if got := e.Lines(); !strings.HasPrefix(got, "line ") || !strings.HasSuffix(got, fmt.Sprintf("line %d\n", i)) || len(got) > maxErrors {
			t.Fatalf("after line %d: %q", i, got)
		}
	}
	for _, afterLoss := range []bool{false, true} {
		e.Add([]byte(strings.Repeat("x", 3*maxErrors)), false)
		if e.Add([]byte("cret\nTUlJRXZn\nQUE=\nthe error\n"), afterLoss); e.Lines() != "the error\n" {
			t.Errorf("got %q", e.Lines())
		}
	}
}
