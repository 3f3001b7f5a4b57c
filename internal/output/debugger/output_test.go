package debugger

import (
	"strings"
	"testing"
)

func TestOutputIsSpelledHoweverItIsCut(t *testing.T) {
	const text, want = "é\t\x1b[2J\u009b\x9b\u202e\r\b\a€\n\xe2\x82", `é	\x1b[2J\u009b\x9b\u202e\r\b\a€` + "\n" + `\xe2\x82`
	var whole strings.Builder
	o, err := newOutput(&whole, false)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := o.gdbEnd.WriteString(text); err != nil {
		t.Fatal(err)
	}
	if o.finish(); whole.String() != want {
		t.Errorf("got %q", whole.String())
	}
	var bytewise strings.Builder
	s := &speller{to: &bytewise}
	for _, b := range []byte(text) {
		_, _ = s.Write([]byte{b})
	}
	if bytewise.String()+`\xe2\x82` != want {
		t.Errorf("byte by byte, got %q", bytewise.String())
	}
}
