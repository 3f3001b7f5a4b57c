package finding

import (
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
)

func TestInterpreterOfAVirtualEnvironment(t *testing.T) {
	for want, environment := range map[string][]string{
		"/tides/bin/python3":  {"PATH=/tides/bin:/usr/bin", "VIRTUAL_ENV=/tides"},
		"/usr/bin/python3.11": {"PATH=/usr/bin"},
		"python3":             nil,
	} {
		p := archive.Process{Executable: "/usr/bin/python3.11", Args: []string{"python3"}, Modules: archive.None}
		if environment != nil {
			p.Env = new(archive.Env)
		}
		r := launch.NewJob([]*archive.Part{{Processes: []archive.Process{p}, Environments: [][]string{environment}}}).Launches[0].Ranks[0]
		if got := interpreter(r); got != want {
			t.Errorf("with %q: got %s, not %s", environment, got, want)
		}
	}
}
