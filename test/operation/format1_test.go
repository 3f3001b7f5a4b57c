package operation_test

import (
	"os"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// The spool in testdata/format1 was written by the packages of the first release, from
// made-up jobs, and must never be written again. In each job /srv/tiny crashed, whose
// source is cmd/jobcrash/testdata/format1/tiny.c.
func TestSpoolOfFormat1ArrivesWhole(t *testing.T) {
	l := lab.Use(t)
	l.SetConfig(l.Config() + "[retention]\nspool_bulk_age = '876000h'\nspool_evidence_age = '876000h'\n")
	program := l.Dir(lab.User1) + "/tiny"
	content, err := os.ReadFile("testdata/format1/tiny")
	check(t, err)
	check(t, os.WriteFile(program, content, 0o755))
	l.Shell("n1", "mount -t tmpfs tmpfs /srv; install -m 755 $1 /srv; mkdir -p -m 700 $2", program, lab.NodeSpool)
	t.Cleanup(func() { l.Shell("n1", "umount -l /srv") })
	wantNoUploader(l) // one would take up the spool while it is copied
	check(t, os.CopyFS(l.Spool("n1"), os.DirFS("testdata/format1/spool")))

	upload(l)
	for stage, job := range map[string]string{"the hook died": "900001", "the collector died": "900002", "it was sealed": "900003"} {
		t.Run(stage, func(t *testing.T) {
			wantWhole(t, probe.Parse(t, l.Run(lab.User1, "", "jobcrash", "show", "--json", job).Stdout))
		})
	}
}
