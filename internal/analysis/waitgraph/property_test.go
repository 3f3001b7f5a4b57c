package waitgraph_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/test/madeup"
	"github.com/jobcrash/jobcrash/test/replay"
)

// event has the call that each of some ranks makes, by rank. Ranks that make their calls in the order of a list of events cannot deadlock.
type event map[int]string

func randomEvent(random *rand.Rand, tag int) event {
	const ranks = 4
	e, order := event{}, random.Perm(ranks)
	switch a, b := order[0], order[1]; random.IntN(6) {
	case 0:
		function := []string{"Barrier =", "Allreduce =@dup", "Bcast =1", "Reduce =2"}[random.IntN(4)]
		e = event{0: function, 1: function, 2: function, 3: function}
	case 1:
		function := "Barrier =@" + []string{"even", "odd"}[a%2]
		e[a], e[(a+2)%ranks] = function, function
	case 2:
		e[a], e[b] = fmt.Sprintf("Sendrecv >%d#%d <%d#%d", b, tag, b, tag), fmt.Sprintf("Waitall >%d#%d <%d#%d", a, tag, a, tag)
	case 3:
		e[a], e[b] = fmt.Sprintf("Ssend >%d#%d", b, tag), fmt.Sprintf("Recv <*#%d", tag)
	default:
		e[a], e[b] = fmt.Sprintf("Ssend >%d#%d", b, tag), fmt.Sprintf("Recv <%d#%d", a, tag)
	}
	return e
}

// run returns where four ranks come to rest when one of them falls asleep.
func run(random *rand.Rand, sleeper int) []string {
	at, asleepFrom := make([]string, 4), random.IntN(6)
	for i := range 12 {
		if i == asleepFrom {
			at[sleeper] = "sleep"
		}
		e, held := randomEvent(random, i), false
		for rank := range e {
			held = held || at[rank] != ""
		}
		for rank, call := range e {
			if held && at[rank] == "" {
				at[rank] = call
			}
		}
	}
	for rank := range at {
		if at[rank] == "" {
			at[rank] = "Finalize"
		}
	}
	return at
}

func TestASleeperIsNamedAndIsNoDeadlock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		sleeper := random.IntN(4)
		at := run(random, sleeper)
		if v := judge(t, strings.Join(at, "; ")).Verdict; v.Deadlock || !slices.Equal(v.Ranks, []int{sleeper}) {
			t.Fatalf("%q: %v: %s", at, v.Ranks, v.Summary)
		}
		// No loss of arguments may make it one.
		for rank := range at {
			if random.IntN(2) == 0 {
				at[rank] += " +name"
			}
		}
		if v := judge(t, strings.Join(at, "; ")).Verdict; v.Deadlock {
			t.Fatalf("%q: %s", at, v.Summary)
		}
	}
}

// An archive may hold any call with any arguments.
func TestNonsenseIsJudged(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(from string) string { words := strings.Split(from, ","); return words[random.IntN(len(words))] }
	for range 300 {
		var ranks []string
		for range 1 + random.IntN(4) {
			call := pick("Recv,Ssend,Sendrecv,Waitall,Waitany,Barrier,Bcast,Finalize,Init,File_open,Test")
			for range random.IntN(3) {
				call += " " + pick("<,>,=") + pick("0,1,3,*,?,-7,99999999999") + pick(",#1,#*,#-9") + pick(",,@self,@dup,@odd,@handle,@unknown")
			}
			ranks = append(ranks, pick(call+","+call+","+call+" ...,"+call+" +moving,"+call+" +stopped,sleep,exit"))
		}
		r := judge(t, pick(",running: ")+strings.Join(ranks, "; "))
		if v := r.Verdict; v.Summary == "" || v.Deadlock && len(v.Ranks) == 0 {
			t.Fatalf("%q: %+v", ranks, v)
		}
	}
}

func TestListsOfALargeJobAreCut(t *testing.T) {
	const size = 2048
	job := madeup.Job{ID: 7, Nodes: 1, PerNode: size, Output: madeup.TimeLimit, Rank: func(n int) madeup.Rank {
		return madeup.In([]string{"Barrier =", "Recv <*#1"}[n%2])
	}}
	r := analysis.Judge(replay.Open(t, job.Part(0)))
	for rank, want := range []int{size / 2, size - 1} {
		if k := r.Ranks[rank]; len(k.WaitsFor.Ranks) != 512 || k.WaitsFor.Count != want || slices.Contains(k.WaitsFor.Ranks, rank) {
			t.Errorf("rank %d lists %d of %d", rank, len(k.WaitsFor.Ranks), k.WaitsFor.Count)
		}
	}
	if !r.Verdict.Deadlock || len(r.Verdict.Waits.Groups) != 2 {
		t.Errorf("%d groups: %s", len(r.Verdict.Waits.Groups), r.Verdict.Summary)
	}
}
