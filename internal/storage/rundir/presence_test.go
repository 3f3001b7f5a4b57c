package rundir

import (
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestSettle(t *testing.T) {
	for name, c := range map[string]struct {
		present     bool
		renewals    []time.Duration // the pause before each
		least, most time.Duration
	}{
		"no rank":                   {},
		"a tracer that was killed":  {present: true, most: time.Second},
		"a tracer that wakes late":  {true, []time.Duration{200 * time.Millisecond, 4 * time.Second}, 9 * time.Second, 10 * time.Second},
		"a tracer that never stops": {true, slices.Repeat([]time.Duration{time.Second / 2}, 140), time.Minute, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := Folder(t.TempDir())
				p, err := f.Enter("n1_0")
				if err != nil {
					t.Fatal(err)
				}
				// The file system does not go by the test's clock.
				date := func(to time.Time) {
					if err := os.Chtimes(p.path, to, to); err != nil {
						t.Error(err)
					}
				}
				if date(time.Now().Add(-time.Hour)); !c.present {
					p.Leave()
				}
				waited := make(chan time.Duration, 1)
				go func(start time.Time) {
					f.Settle()
					waited <- time.Since(start)
				}(time.Now())
				for _, pause := range c.renewals {
					time.Sleep(pause)
					date(time.Now())
				}
				if got := <-waited; got < c.least || got > c.most {
					t.Errorf("waited %v, not from %v to %v", got, c.least, c.most)
				}
			})
		})
	}
}
