//go:build linux

package epilog

import (
	"strings"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/archive"
)

func TestOnlyWaitsOfOneMomentCount(t *testing.T) {
	now := time.Now()
	at := func(seconds int) time.Time { return now.Add(time.Duration(seconds-1000) * time.Second) }
	waiting := func(since, looked int) *archive.Part {
		return &archive.Part{End: at(looked), Processes: []archive.Process{{Snapshots: []archive.Snapshot{{Live: true, StillSince: at(since)}}}}}
	}
	ended := func(exit, looked int) *archive.Part {
		return &archive.Part{End: at(looked), Processes: []archive.Process{{Rank: new(archive.Rank), Exit: &archive.Exit{Time: at(exit)}}}}
	}
	for name, c := range map[string]struct {
		other *archive.Part
		stuck bool
	}{
		"the same two looks":            {waiting(182, 362), true},
		"a long wait, seen a bit later": {waiting(0, 400), true},
		"a look of the round before":    {waiting(0, 180), false},
		"a wait that has just begun":    {waiting(355, 361), false},
		"a rank that ended long ago":    {ended(10, 13), true},
		"a rank that ended since":       {ended(365, 368), false},
	} {
		looks := []*archive.Part{waiting(180, 360), c.other}
		stuck := keepOneMoment(looks, at(300), 3*time.Minute)
		for _, p := range looks {
			for _, s := range p.Processes[0].Snapshots {
				stuck = stuck && !s.Moving && !s.StillSince.IsZero()
			}
		}
		if stuck != c.stuck {
			t.Errorf("%s: both count: %v", name, stuck)
		}
	}
}

func TestLineIsOneLineOfPlainText(t *testing.T) {
	line := judgement{Summary: "rank 1 said\n\x1b[2J" + strings.Repeat("x", 9000)}.line("47_1")
	if strings.ContainsAny(line[:len(line)-1], "\n\x1b") || len(line) > 600 || !strings.HasSuffix(line, "run: jobcrash show 47_1\n") {
		t.Errorf("got %q", line)
	}
}
