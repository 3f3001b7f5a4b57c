//go:build linux

package epilog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// wire returns what a worker writes for these bodies.
func wire(t *testing.T, bodies ...io.Reader) []byte {
	var out bytes.Buffer
	s := &sender{out: &out, answers: bytes.NewReader(make([]byte, len(bodies))), buffer: make([]byte, 4)}
	for _, body := range bodies {
		if sealed, err := s.send(header{Kind: "k"}, body); sealed || err != nil {
			t.Fatal(sealed, err)
		}
	}
	return out.Bytes()
}

func TestEachBodyArrivesWithItsOwnEnd(t *testing.T) {
	failing := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("it was overwritten")))
	r := &receiver{in: bytes.NewReader(wire(t, strings.NewReader("several frames"), failing, strings.NewReader("the sealer reads only part of this"), strings.NewReader("")))}
	var got []string
	var answers bytes.Buffer
	err := r.serve(&answers, func(_ header, body io.Reader) (bool, error) {
		text, err := io.ReadAll(io.LimitReader(body, 15))
		got = append(got, fmt.Sprintf("%s: %v", text, err))
		return err == nil, nil
	})
	want := []string{"several frames: <nil>", "half: it was overwritten", "the sealer read: <nil>", ": <nil>"}
	if err != nil || !slices.Equal(got, want) || answers.String() != "\x01\x00\x01\x01" {
		t.Errorf("got %q and answers %v (%v)", got, answers.Bytes(), err)
	}
}

func TestMessageThatIsCutNeverPassesForWhole(t *testing.T) {
	whole := wire(t, strings.NewReader("several frames"))
	for size := 1; size < len(whole); size++ {
		r := &receiver{in: bytes.NewReader(whole[:size])}
		err := r.serve(io.Discard, func(_ header, body io.Reader) (bool, error) {
			if text, err := io.ReadAll(body); err == nil {
				t.Errorf("%d bytes gave the body %q", size, text)
			}
			return false, nil
		})
		if err == nil {
			t.Errorf("%d bytes ended well", size)
		}
	}
}
