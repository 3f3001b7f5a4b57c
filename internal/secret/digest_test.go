package secret_test

import (
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/secret"
)

func TestDigestKeepsWhatSetsARankApart(t *testing.T) {
	with := func(variable string) archive.Process {
		return archive.Process{Env: &archive.Env{Set: []string{variable}}}
	}
	for _, c := range []struct {
		first, second archive.Process
		changes       bool
	}{
		{with("PMI_RANK=123456"), with("PMI_RANK=123457"), false},
		{with("PMI_RANK=1234"), with("PASSWORD=1234"), true},
		{with("PASSWORD=99"), with("PASSWORD=100"), true},
		{with("TICKET=12345678"), with("TICKET=83920174"), true},
		{with("WORD=123456"), with("WORD=k3J9x2"), true},
		{archive.Process{Dir: "/work"}, archive.Process{Dir: "/work", Errors: "got k3J9x2"}, true},
		{archive.Process{Args: []string{"a"}}, archive.Process{Args: []string{"a", "k3J9x2"}}, true},
	} {
		s := secret.NewSet(nil)
		s.LearnEnvironment([]string{"DB_PASSWORD=83920174", "MY_PASSWORD=k3J9x2"})
		if got := s.Changes(secret.NewDigest(&archive.Part{Processes: []archive.Process{c.first, c.second}})); got != c.changes {
			t.Errorf("got %v for %+v with %v", got, c.second, c.second.Env)
		}
	}
}
