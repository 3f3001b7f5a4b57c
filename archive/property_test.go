package archive_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobcrash/jobcrash/archive"
)

func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func TestEnvironmentsReadBack(t *testing.T) {
	variables := rapid.MapOf(rapid.StringMatching(`[A-C][A-C0_]?`), rapid.SampledFrom([]string{"", "1", "a=b"}))
	rapid.Check(t, func(t *rapid.T) {
		b := archive.NewBuilder(&archive.Part{})
		for _, want := range rapid.SliceOf(variables).Draw(t, "environments") {
			var environ []string
			for _, name := range slices.Sorted(maps.Keys(want)) {
				environ = append(environ, name+"="+want[name])
			}
			env := b.AddEnv(environ)
			if slices.Sort(environ); !slices.Equal(b.Environ(env), environ) {
				t.Fatalf("got %q, want %q", b.Environ(env), environ)
			}
			for _, name := range []string{"A", "A0", "B_", "C"} {
				if got := b.Getenv(env, name); got != want[name] {
					t.Fatalf("%s is %q, want %q", name, got, want[name])
				}
			}
		}
	})
}
