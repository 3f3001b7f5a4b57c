package spool

import (
	"errors"
	"os"
	"reflect"
	"runtime"
	"sync"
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

func TestOutboxIsRemovedWhileSendersCome(t *testing.T) {
	s := At(t.TempDir() + "/spool")
	for range 200 {
		box, lock, err := s.NewOutbox(7, time.Now())
		if err := errors.Join(err, lock.Close()); err != nil {
			t.Fatal(err)
		}
		var senders sync.WaitGroup
		for range 4 {
			senders.Go(func() {
				for _, lane := range []Lane{EvidenceLane, BulkLane, EvidenceLane, BulkLane} {
					if lock, err := box.LockSending(lane, true); err == nil {
						lock.Close()
					}
				}
			})
		}
		runtime.Gosched()
		err = box.RemoveIfDone()
		senders.Wait()
		if _, statErr := os.Stat(box.Dir); err != nil || statErr == nil {
			t.Fatalf("the outbox is left: %v", err)
		}
	}
}

// This is what release 1 leaves in a spool, which a later one must still send.
func TestFormat1OutboxOpens(t *testing.T) {
	s := Spool{dir: t.TempDir() + "/spool", host: "n1"}
	dir := s.dir + "/out.n1.7.1800000000000000000"
	const seal = `{"key":"lab/0/7/cores/p.0.zip","size":2,"sha256":"AQI=","not_before":"2027-01-15T08:00:00Z","part":"p","array":5}`
	if err := errors.Join(os.MkdirAll(dir, 0o700),
		os.WriteFile(dir+"/00000001.seal", []byte(seal), 0o600), os.WriteFile(dir+"/00000001.data", []byte("hi"), 0o600)); err != nil {
		t.Fatal(err)
	}
	boxes, err := s.Outboxes()
	if len(boxes) != 1 {
		t.Fatal(boxes, err)
	}
	ended := time.Unix(1800000000, 0).UTC()
	want := []Object{{"lab/0/7/cores/p.0.zip", 2, []byte{1, 2}, ended, "p", 5, dir + "/00000001"}}
	if got, err := boxes[0].Sealed(); !reflect.DeepEqual(got, want) || !boxes[0].Ended().Equal(ended) {
		t.Errorf("got %+v (%v)", got, err)
	}
}
