package spool

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestEachHostHasOneUploader(t *testing.T) {
	dir := t.TempDir() + "/spool"
	n1, n2 := Spool{dir, "n1"}, Spool{dir, "n2"}
	lock, err := n1.LockUploader()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := n1.LockUploader(); !errors.Is(err, syscall.EWOULDBLOCK) || !n1.HasUploader() || n2.HasUploader() {
		t.Errorf("a second uploader got %v; n1 has one: %v; n2 has one: %v", err, n1.HasUploader(), n2.HasUploader())
	}
	lock.Close()
	if left, _ := os.ReadDir(dir); n1.HasUploader() || len(left) > 0 {
		t.Errorf("after its end, n1 has one: %v; the spool holds %v", n1.HasUploader(), left)
	}
}
