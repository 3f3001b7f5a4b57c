package joblog_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/joblog"
	"github.com/jobcrash/jobcrash/test/memcap"
	"github.com/jobcrash/jobcrash/test/replay"
)

func TestEvents(t *testing.T) {
	got := scan(t, `step 1
 0: slurmstepd: error: *** STEP 81.2 ON a1 CANCELLED AT 2026-01-05T10:00:00 ***
[rank3]: Traceback (most recent call last):
[rank4]: epoch 1
[rank3]:   File "fit.py", line 9, in <module>
[rank3]:   File "io.py", line 3, in load
[rank3]: KeyError: 'dx'
Abort(15) on node 1 (rank 0 in comm 4): Fatal error in internal_Wait: Other MPI error, error stack:
progress(90)...: Connection reset by peer
cannot grow /dev/shm/seg: No space left on device
`).Events
	want := []joblog.Event{
		{Kind: joblog.Cancelled, Source: "slurm", Rank: -1, Job: "81", Step: "2", Line: 2, Victim: true,
			Time: time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)},
		{Kind: joblog.PythonTraceback, Source: "python", Rank: 3, Name: "KeyError", Message: "KeyError: 'dx'", Line: 3,
			Frames: []joblog.Frame{{Function: "load", File: "io.py", Line: 3}, {Function: "<module>", File: "fit.py", Line: 9}}},
		{Kind: joblog.MPIError, Source: "mpich", Rank: 1, Code: 15, Function: "MPI_Wait", Message: "Connection reset by peer",
			Line: 8, Victim: true, Lost: true},
		{Kind: joblog.SharedMemoryFull, Source: "shm", Rank: -1, Message: "cannot grow /dev/shm/seg: No space left on device", Line: 10},
	}
	for i := range want {
		want[i].Task, want[i].PID, want[i].Count = -1, -1, 1
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(joblog.Event{}, "Text")); diff != "" {
		t.Error(diff)
	}
}

func TestMessageAnywhereInALongLine(t *testing.T) {
	const message = "mpirun noticed that process rank 12 with PID 0 on node a2 exited on signal 11 (Segmentation fault)."
	for offset := 0; offset < 20_000; offset += 37 {
		log := scan(t, strings.Repeat(".", offset)+message+strings.Repeat(".", 9000))
		if len(log.Events) != 1 || log.Events[0].Rank != 12 || log.Events[0].Signal != 11 || log.Events[0].Line != 1 {
			t.Fatalf("at offset %d: %+v", offset, log.Events)
		}
	}
}

func TestLineLargerThanMemory(t *testing.T) {
	memcap.Allow(t, 192)
	var log joblog.Log
	line := io.NewSectionReader(&memcap.Padded{Fill: 'x'}, 0, 400<<20)
	err := log.Scan(io.MultiReader(line, strings.NewReader("\nsrun: error: a1: task 3: Segmentation fault\n")))
	if err != nil || len(log.Events) != 1 || log.Events[0].Task != 3 {
		t.Errorf("got %+v, %v", log.Events, err)
	}
}

func TestFloodKeepsTheCause(t *testing.T) {
	const ranks = 20_000
	var text strings.Builder
	for rank := range ranks {
		signal := 9
		if rank == 7777 {
			signal = 11
		}
		fmt.Fprintf(&text, "= BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n= RANK %d PID 5 RUNNING AT a1\n= KILLED BY SIGNAL: %d\n", rank, signal)
	}
	log := scan(t, text.String())
	counted := 0
	for _, e := range log.Events {
		counted += e.Count
	}
	if got := replay.Brief(analysis.Explain(log)); got != "signal SIGSEGV 7777 a1" || len(log.Events) > 50 || counted != ranks {
		t.Errorf("got %s from %d events that count %d", got, len(log.Events), counted)
	}
}

func TestManyOrigins(t *testing.T) {
	var text strings.Builder
	for rank := range 1000 {
		fmt.Fprintf(&text, "application called MPI_Abort(MPI_COMM_WORLD, 1) - process %d\n", rank)
	}
	if v := explain(t, text.String()); v.Summary != "ranks 0-999 called MPI_Abort with code 1" {
		t.Error(v.Summary)
	}
}

func TestReadErrorKeepsEvents(t *testing.T) {
	var log joblog.Log
	err := log.Scan(io.MultiReader(strings.NewReader("free(): invalid size\n"), iotest.ErrReader(io.ErrClosedPipe)))
	if !errors.Is(err, io.ErrClosedPipe) || len(log.Events) != 1 {
		t.Errorf("got %v and %+v", err, log.Events)
	}
}

// Processes write at once, so any part of one message may stand beside any part of another.
func TestSplicedMessages(t *testing.T) {
	var lines []string
	for _, s := range samples(t) {
		lines = append(lines, strings.SplitAfter(s.log, "\n")...)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text strings.Builder
		for at := random.IntN(len(lines)); random.IntN(12) > 0; at++ {
			line := lines[at%len(lines)]
			if random.IntN(3) == 0 {
				at, line = random.IntN(len(lines)), line[:random.IntN(len(line)+1)]
			}
			text.WriteString(line)
		}
		checkWellFormed(t, text.String())
	}
}

func FuzzScan(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.log)
	}
	f.Fuzz(checkWellFormed)
}

func checkWellFormed(t *testing.T, text string) {
	log := scan(t, text)
	v := analysis.Explain(log)
	if v.Ranks == nil || v.Hosts == nil || v.Summary == "" || !utf8.ValidString(v.Summary) {
		t.Errorf("malformed verdict %+v", v)
	}
	// Hydra's banner names the node even where it leaves open how the process ended.
	if (v.Kind == "none" || v.Kind == "unknown") && (len(v.Ranks) > 0 || len(v.Hosts) > 0 && v.Fact.Said.Source != "hydra") {
		t.Errorf("blame without a cause: %+v", v)
	}
	for _, e := range log.Events {
		if e.Kind == "" || e.Line < 1 || e.Rank < -1 || len(e.Message) > 500 {
			t.Errorf("malformed event %+v", e)
		}
	}
}
