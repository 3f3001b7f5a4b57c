// Package portable_test type-checks the CLI for the systems on which it is not run here.
// That takes a tenth of the time of compiling it, which "make cross" does.
package portable_test

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

func TestTypes(t *testing.T) {
	for _, system := range []string{"darwin", "linux"} {
		t.Run(system+"-arm64", func(t *testing.T) {
			loaded, err := packages.Load(&packages.Config{
				// With the syntax of every dependency asked for, nothing is compiled.
				Mode: packages.LoadAllSyntax,
				Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH=arm64"),
			}, "github.com/jobcrash/jobcrash/cmd/jobcrash")
			if err != nil || len(loaded) != 1 {
				t.Fatalf("loaded %d packages: %v", len(loaded), err)
			}
			for p := range packages.Postorder(loaded) {
				for _, err := range p.Errors {
					t.Error(err)
				}
			}
		})
	}
}
