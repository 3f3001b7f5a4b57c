// Package e2e_test follows real jobs from sbatch to the store and back.
package e2e_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m, lab.Options{RiskOverwrite: true}) }

var twoByTwo = []string{"--nodes=2", "--ntasks-per-node=2"}

func halo(l *lab.T, m lab.MPI) string {
	return l.Compile(lab.Program{Source: "testdata/halo.cc", MPI: m})
}

func glob(t *testing.T, elements ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(elements...))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// only returns the content of the one file that matches.
func only(t *testing.T, elements ...string) string {
	t.Helper()
	paths := glob(t, elements...)
	if len(paths) != 1 {
		t.Fatalf("%s matches %q", filepath.Join(elements...), paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func coresIn(t *testing.T, dir string) (cores []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && strings.HasPrefix(e.Name(), "core") {
			cores = append(cores, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return cores
}

func wantText(t *testing.T, what, text string, wanted ...string) {
	t.Helper()
	for _, w := range wanted {
		if !strings.Contains(text, w) {
			t.Errorf("%s lacks %q:\n%.4000s", what, w, text)
		}
	}
}
