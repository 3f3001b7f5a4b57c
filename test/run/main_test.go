// Package run_test uses jobcrash as an ordinary user on a cluster that has
// neither its plugin nor a configuration file.
package run_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/matrix"
	"github.com/jobcrash/jobcrash/test/probe"
)

func TestMain(m *testing.M) {
	matrix.Sources = "../matrix/testdata"
	lab.Main(m, lab.Options{Unconfigured: true})
}

// shell is user1's, in a directory of its own on the login node.
type shell struct {
	*lab.T
	t   *testing.T
	dir string
}

func newShell(t *testing.T) shell {
	l := lab.Use(t)
	return shell{l, t, l.Dir(lab.User1)}
}

// run takes a bash script, in which $CRASH segfaults.
func (s shell) run(script string) lab.Output {
	s.t.Helper()
	return s.Exec(s.command(script))
}

func (s shell) command(script string) lab.Command {
	return lab.Command{User: lab.User1, Dir: s.dir, Args: []string{"bash", "-c", script}, Env: []string{"CRASH=" + probe.Serial(s.T)}}
}

func (s shell) want(script string, status int, texts ...string) lab.Output {
	s.t.Helper()
	out := s.run(script)
	for _, text := range texts {
		if !strings.Contains(out.Stdout+out.Stderr, text) {
			s.t.Errorf("%s\nlacks %q: %+v", script, text, out)
		}
	}
	if out.Status != status {
		s.t.Errorf("%s\nshould exit %d: %+v", script, status, out)
	}
	return out
}

func (s shell) show(name string) *probe.Report {
	s.t.Helper()
	probe.Record(s.t, s.T, lab.User1, s.dir, name)
	return probe.Parse(s.t, s.want("jobcrash show --json "+name, 0).Stdout)
}

func (s shell) files() (names []string) {
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}
