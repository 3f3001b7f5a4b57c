package hangs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// shownOperation and shownRank are the parts of a report that tell of calls.
type (
	shownOperation struct {
		Kind, Datatype, Communicator string
		Peer, Tag, Root, Count       *int
		WorldPeer                    *int `json:"world_peer"`
	}
	shownRank struct {
		Rank, PID int
		Call      *struct {
			shownOperation
			Function   string
			Operations []shownOperation
		}
	}
)

func shownRanks(t *testing.T, text string) []shownRank {
	var report struct{ Ranks []shownRank }
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatal(err)
	}
	return report.Ranks
}

// TestWaitedRequests follows the requests of MPI_Waitall from each language to the report of a snapshot.
func TestWaitedRequests(t *testing.T) {
	for _, s := range objectsSetups {
		for _, language := range []string{"c", "f90", "py"} {
			if slices.Contains(s.unread, archive.Receive) || slices.Contains(s.unread, members) || language != "c" && s.flags != nil || language == "py" && s.mpi.Python == "" {
				continue
			}
			t.Run(s.name+"/"+language, func(t *testing.T) {
				if s.name != "openmpi/tcp" || language != "f90" {
					lab.Long(t)
				}
				s.checkWait(t, "testdata/objects_wait."+language)
			})
		}
	}
}

func (s objectsSetup) checkWait(t *testing.T, source string) {
	l := lab.Use(t)
	if err := l.Provide(s.mpi); err != nil {
		t.Fatal(err)
	}
	dir, program := l.Dir(lab.User1), s.mpi.Python+" wait.py"
	if !strings.HasSuffix(source, ".py") {
		program = l.Compile(lab.Program{Source: source, MPI: s.mpi, Flags: append([]string{"-O2", "-g0"}, s.flags...)})
	} else if text, err := os.ReadFile(source); err != nil || os.WriteFile(dir+"/wait.py", text, 0o644) != nil {
		t.Fatal("cannot copy", source)
	}
	job := s.submit(t, l, dir, program)
	var pids []int
	l.Await("the ranks to wait", func() bool {
		pids = nil
		for _, m := range regexp.MustCompile(`waiting (\d+)\n`).FindAllStringSubmatch(job.Output(), -1) {
			pid, _ := strconv.Atoi(m[1]) // it has only digits
			pids = append(pids, pid)
		}
		return len(pids) == 4 || hasEnded(t, dir)
	})
	l.AwaitBlocked(pids...)
	text := probe.Jobcrash(t, l, job, "snapshot", "--json", "--samples=1", job.ID)
	ranks := shownRanks(t, text)
	if len(ranks) != 4 {
		t.Fatalf("got %d ranks:\n%s", len(ranks), text)
	}
	for _, r := range ranks {
		var got []string
		if r.Call != nil && r.Call.Function == "MPI_Waitall" {
			for _, o := range r.Call.Operations {
				values, _ := json.Marshal([]any{o.Kind, o.Peer, o.WorldPeer, o.Tag, o.Communicator == archive.CommWorld}) // plain values
				got = append(got, string(values))
			}
		}
		const form = `["receive",%d,%d,%d,%v]`
		right := (r.Rank + 1) % 4
		if want := []string{fmt.Sprintf(form, right, right, 10+r.Rank, true), fmt.Sprintf(form, r.Rank/2, (r.Rank+2)%4, 20+r.Rank, false)}; !slices.Equal(got, want) {
			t.Errorf("rank %d waits for %v, want %v: %+v", r.Rank, got, want, r.Call)
		}
	}
}
