//go:build linux

package epilog

import (
	"os"
	"path/filepath"
	"testing"
)

// An uploader may open a job's state just before the hook claims it, and get the lock just after.
func TestClaimedStateCannotBeTaken(t *testing.T) {
	records := filepath.Join(t.TempDir(), "job")
	if err := new(jobState).store(records); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(statePath(records))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := lockInPlace(f); err != nil {
		t.Errorf("before the claim: %v", err)
	}
	if err := os.Rename(records, records+".claimed"); err != nil {
		t.Fatal(err)
	}
	if lockInPlace(f) == nil {
		t.Error("the state was taken after the claim")
	}
}
