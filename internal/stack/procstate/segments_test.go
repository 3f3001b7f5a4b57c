package procstate

import "testing"

func TestSegmentsReadAcrossNeighboursAndStopAtHoles(t *testing.T) {
	memory := Segments{{103, []byte("def")}, {100, []byte("abc")}, {107, []byte("h")}}
	for addr, want := range map[uint64]string{99: "", 100: "abcd", 104: "ef", 106: "", 107: "h", ^uint64(0): ""} {
		p := make([]byte, 4)
		if got := string(p[:memory.ReadMemory(addr, p)]); got != want {
			t.Errorf("at %d: %q, want %q", addr, got, want)
		}
	}
}
