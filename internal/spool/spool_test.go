package spool

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestRecordsNeverPassToAnotherUsersJob(t *testing.T) {
	for name, reuse := range map[string]func(Spool) error{
		"a step": func(s Spool) error {
			_, _, err := s.MakeJobDir(7, 1002)
			return err
		},
		"an epilog": func(s Spool) error { return s.Disown(7, 1002) },
	} {
		s := At(t.TempDir() + "/spool")
		dir, _, err := s.MakeJobDir(7, 1001)
		err = errors.Join(err, os.WriteFile(dir+"/step.0", nil, 0o600), s.Disown(7, 1001))
		_, stale, again := s.MakeJobDir(7, 1001)
		_, kept := os.Stat(dir + "/step.0")
		if err := errors.Join(err, again, kept, reuse(s)); err != nil || stale {
			t.Fatalf("%s: the user's own records: %v, stale %v", name, err, stale)
		}
		if _, err := os.Stat(dir + "/step.0"); err == nil {
			t.Errorf("%s of another user got the records", name)
		}
	}
}

func TestRecordsOutliveACollectorThatDied(t *testing.T) {
	s := At(t.TempDir() + "/spool")
	_, _, err := s.MakeJobDir(7, 1001)
	box, lock, claimErr := s.Claim(7, time.Now())
	if err := errors.Join(err, claimErr, lock.Close()); err != nil {
		t.Fatal(err)
	}
	err = box.RemoveIfDone()
	if _, statErr := os.Stat(box.Records()); err != nil || statErr != nil {
		t.Errorf("got %v, and the records: %v", err, statErr)
	}
}
