package motion

import (
	"encoding/hex"
	"testing"
)

func TestSpins(t *testing.T) {
	for name, c := range map[string]struct {
		code string
		want bool
	}{
		"for (;;)":            {"ebfe", true},
		"while (!flag) pause": {"f390" + "8b07" + "85c0" + "74f8" + "c3", true},
		"compares in memory":  {"833f00" + "74fb" + "c3", true},
		"adds doubles":        {"f20f58c1" + "ebfa", false},
		"counts in memory":    {"48ff07" + "ebfb", false},
		"calls":               {"e800000000" + "ebf9", false},
		"no loop":             {"31c0" + "c3", false},
		"leaves the code":     {"eb7f", false},
	} {
		code, _ := hex.DecodeString(c.code)
		if got := spins(func(at uint64, _ int) []byte { return code[min(at, uint64(len(code))):] }, 0); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
