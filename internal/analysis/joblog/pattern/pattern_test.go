package pattern_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog/pattern"
)

func TestMatch(t *testing.T) {
	fields := []pattern.Field{{Name: "n", Class: pattern.Number}, {Name: "host", Class: pattern.Name},
		{Name: "_", Class: pattern.Blanks}, {Name: "word", Class: pattern.Word}, {Name: "text", Class: pattern.Text}}
	for _, c := range []struct{ template, text, want string }{
		{"[{host}:{n}] Signal: {text}", "x[a-1:07] Signal: Bus error", "07|a-1|Bus error"},
		{"code{_}{n}$", "code   -6", "-6"},
		{"code {n}$", "code 6 more", "no match"},
		{"^STOP {text}", "NONSTOP run", "no match"},
		{"{task|tasks} {word}: {text}", "tasks 1-2,5: Killed", "1-2,5|Killed"},
		{"error {text} ({n})", "error a (b) c (3)", "a (b) c|3"},
		{"error {word}!", "error two words!", "no match"},
	} {
		got := "no match"
		for _, p := range pattern.Compile(c.template, fields) {
			var m pattern.Match
			if m.Find(p, c.text) {
				var texts []string
				for _, capture := range m.Captures {
					texts = append(texts, capture.Text)
				}
				got = strings.Join(texts, "|")
			}
		}
		if got != c.want {
			t.Errorf("%q on %q: got %s, want %s", c.template, c.text, got, c.want)
		}
	}
}

func TestIndexFindsEveryOccurrence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.StringMatching("[ab]{5,8}"), 1, 6).Draw(t, "keys")
		text := rapid.StringMatching("[ab]{0,80}").Draw(t, "text")
		var want []pattern.Hit
		for at := range text {
			for k, key := range keys {
				if strings.HasPrefix(text[at:], key) {
					want = append(want, pattern.Hit{Key: k, At: at})
				}
			}
		}
		if got := pattern.NewIndex(keys).Find(nil, []byte(text)); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
