package launch_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/test/matrix"
	"github.com/jobcrash/jobcrash/test/replay"
)

func calls(frames []backtrace.Frame, function string) bool {
	return slices.ContainsFunc(frames, func(f backtrace.Frame) bool {
		return f.Function == function || strings.HasSuffix(f.Function, "::"+function)
	})
}

// The matrix's own table says where each rank was.
func TestReplayRanks(t *testing.T) {
	replay.Each(t, func(t *testing.T, c replay.Case, r *analysis.Report) {
		i := slices.IndexFunc(matrix.Cases, func(m matrix.Case) bool { return strings.HasPrefix(c.Test, "matrix/TestMatrix/"+m.Name+"/") })
		if i < 0 || len(c.Without) > 0 || r.Verdict.IsNodeFault() || matrix.Cases[i].AnyRanks {
			return
		}
		m := matrix.Cases[i]
		if numbers := launch.Numbers(r.Ranks); len(numbers) != len(r.Ranks) || len(numbers) != 2*cmp.Or(m.PerNode, 2) {
			t.Fatalf("%d processes are the ranks %v", len(r.Ranks), numbers)
		}
		for _, k := range r.Ranks {
			role, function := m.RoleOfOthers(), append(m.Others, "wait_in_mpi")[0]
			if slices.Contains(m.Ranks, k.Rank) {
				role, function = launch.RoleOrigin.String(), m.Function
			}
			if k.Role.String() != role || function != "" && !calls(k.Stack.Frames, function) && k.Stack.Call != function {
				t.Errorf("rank %d is a %s in %v, want a %s in %s", k.Rank, k.Role, k.Stack.Frames, role, function)
			}
			if threads := k.Threads(); threads[0].Stack != k.Stack {
				t.Errorf("the first thread of rank %d is not the one that matters", k.Rank)
			}
		}
	})
}

func TestReplayTreeHoldsEachRankOnce(t *testing.T) {
	var count func(b *launch.Branch) int
	count = func(b *launch.Branch) int {
		n := len(b.Ended)
		for _, child := range b.Children {
			n += count(child)
		}
		return n
	}
	replay.Each(t, func(t *testing.T, _ replay.Case, r *analysis.Report) {
		for _, full := range []bool{false, true} {
			root := launch.Tree(r.Ranks, full)
			if count(root) != len(r.Ranks) || len(r.Verdict.Origins) > 0 && !root.Children[0].Origin {
				t.Errorf("the tree ends in %d of %d ranks, or does not start with the origin", count(root), len(r.Ranks))
			}
		}
	})
}

func TestReplayProgress(t *testing.T) {
	for name, want := range map[string]string{
		"run/TestSnapshotOfADeadlock/mpich-mpiexec": launch.ProgressStuck,
		"run/TestSnapshotLeavesAHealthyJobAlone":    launch.ProgressMoving,
	} {
		for _, k := range replay.Report(t, name).Ranks {
			if k.Entry().Progress != want || k.End != "running" {
				t.Errorf("%s: rank %d is %s and %s", name, k.Rank, k.End, k.Entry().Progress)
			}
		}
	}
}

func TestReplayDifferences(t *testing.T) {
	ranks := replay.Report(t, "scenarios/TestEnvSkew").Ranks
	got := launch.Differences(ranks, func(name string) bool { return name != "OMP_NUM_THREADS" && name != "USER" })
	if len(got) != 1 || len(got[0].Values) != 2 || got[0].Values[0].Value != "64" || !got[0].Values[1].Unset ||
		launch.Subject(got[0].Values[1].Ranks) != "ranks 0-1 on n1" {
		t.Errorf("got %+v", got)
	}
}

// The sample of an overflowed stack lacks the outer frames, and the core has them.
func TestReplayOverflowHasItsOutermostFrames(t *testing.T) {
	origin := replay.Report(t, "scenarios/TestStackOverflow/main").Verdict.Origins[0]
	if origin.Truncated || !calls(origin.Stack.Frames, "main") {
		t.Errorf("the stack ends at %+v", origin.Stack.Frames[len(origin.Stack.Frames)-1])
	}
}
