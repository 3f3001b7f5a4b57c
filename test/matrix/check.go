package matrix

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// Check waits for the job and compares jobcrash's report with the table.
func (c Case) Check(t *testing.T, l *lab.T, job *lab.TestJob) {
	t.Helper()
	end := job.Wait()
	for rank := range c.size() {
		if readMark(job, "pid", rank) == 0 {
			t.Fatalf("rank %d never started, so the job did not end as the case says", rank)
		}
	}
	t.Cleanup(func() { c.endOrphans(job) })
	if c.Kind == "" {
		if end.State != "COMPLETED" {
			t.Errorf("the job ended as %+v", end)
		}
		if c.Output == "" {
			probe.NotArchived(t, l, job)
		} else if out := l.Run(job.User, job.Dir, "jobcrash", "show", c.Output); out.Status != 1 {
			t.Errorf("the job was archived: %+v", out)
		}
		return
	}
	if c.hangs() && filepath.Ext(c.Output) == ".zip" {
		// The script died of Slurm's signal, and the tracer writes on.
		l.Await(c.Output, func() bool { _, err := os.Stat(filepath.Join(job.Dir, c.Output)); return err == nil })
	}
	k := checker{Case: c, report: probe.Show(t, l, job, cmp.Or(c.Output, job.ID)), job: job}
	if c.Function != "" {
		k.line = probe.Line(t, filepath.Join(Sources, c.source()), "FAULT "+c.Function)
	}
	k.verdict()
	k.ranks()
	k.findings()
	if len(k.problems) > 0 {
		t.Errorf("\nwrong: %s\n%s", strings.Join(firstOf(k.problems, 8), "\nwrong: "), digest(k.report))
	}
}

type checker struct {
	Case
	report   *probe.Report
	job      *lab.TestJob
	line     int // of Function's mark
	problems []string
}

func (k *checker) want(ok bool, format string, args ...any) {
	if !ok {
		k.problems = append(k.problems, fmt.Sprintf(format, args...))
	}
}

func (k *checker) verdict() {
	v := k.report.Verdict
	k.want(v.Kind == k.Kind, "the kind should be %s", k.Kind)
	// Naming the SIGKILL by which the kernel ended a rank is no mistake.
	killed := v.Signal == "SIGKILL" && k.Kind == "oom"
	k.want(v.Signal == k.Signal || killed, "the signal should be %q", k.Signal)
	if k.AnyRanks {
		k.want(len(v.Ranks) > 0, "some rank should be the origin")
		k.Ranks = slices.DeleteFunc(slices.Clone(v.Ranks), func(rank int) bool { return rank < 0 || rank >= k.size() })
	}
	k.want(slices.Equal(v.Ranks, k.Named()), "the ranks should be %v", k.Named())
	k.want(slices.Equal(v.Hosts, k.hosts(k.Named())), "the hosts should be %v", k.hosts(k.Named()))
	for _, word := range k.Words {
		k.want(strings.Contains(v.Summary, word), "the summary should hold %q", word)
	}
}

func (k *checker) findings() {
	var ids []string
	for _, f := range k.report.Findings {
		// The machine's own hardware may be in trouble.
		if f.ID != "kernel-message" {
			ids = append(ids, f.ID)
		}
	}
	k.want(slices.Equal(ids, k.Findings), "the findings should be %v, not %v", k.Findings, k.report.Findings)
}

func (k *checker) ranks() {
	listed := map[int]int{}
	for _, r := range k.report.Ranks {
		if listed[r.Rank]++; r.Rank < 0 || r.Rank >= k.size() {
			k.want(false, "there was no rank %d", r.Rank)
			continue
		}
		pid := readMark(k.job, "pid", r.Rank)
		k.want(r.Host == k.host(r.Rank) && r.PID == pid, "rank %d should be pid %d on %s", r.Rank, pid, k.host(r.Rank))
		if slices.Contains(k.Ranks, r.Rank) {
			k.origin(r)
		} else {
			role := k.RoleOfOthers()
			k.want(r.Role == role, "the role of rank %d should be %s", r.Rank, role)
			k.calls(r, k.others())
		}
		if k.Static {
			shared := slices.ContainsFunc(r.Frames, func(f probe.Frame) bool { return strings.HasPrefix(f.Module, "libmpi") })
			k.want(!shared, "rank %d should have no shared MPI library", r.Rank)
		}
	}
	for rank := range k.size() {
		k.want(listed[rank] == 1, "rank %d should be listed once, not %d times", rank, listed[rank])
	}
}

func (k *checker) origin(r probe.Rank) {
	// The odd rank of a hang is a suspect, and was killed like the rest.
	k.want(r.Role == "origin" || k.hangs() && r.Role == "victim", "the role of rank %d should be origin", r.Rank)
	k.calls(r, k.Calls)
	if k.Function != "" {
		marked := slices.ContainsFunc(r.Frames, func(f probe.Frame) bool {
			return named(f, k.Function) && f.File == k.source() && f.Line == k.line
		})
		k.want(marked, "rank %d should be in %s (%s:%d)", r.Rank, k.Function, k.source(), k.line)
	}
	// The frames of a handled signal are those of the fault.
	handler := slices.ContainsFunc(r.Frames, func(f probe.Frame) bool { return strings.HasSuffix(f.Function, "_from_handler") })
	k.want(!handler, "the frames of rank %d should begin at the fault, not in its handler", r.Rank)
}

func (k *checker) calls(r probe.Rank, functions []string) {
	for _, function := range functions {
		found := slices.ContainsFunc(r.Frames, func(f probe.Frame) bool { return named(f, function) })
		k.want(found, "rank %d should be in %s", r.Rank, function)
	}
}

// named takes a large-count variant for the call itself.
func named(f probe.Frame, function string) bool {
	// Open MPI's MPI_Finalize ends in a jump to this, and so leaves no frame.
	if function == "MPI_Finalize" && f.Function == "ompi_mpi_finalize" {
		return true
	}
	return strings.TrimSuffix(f.Function, "_c") == function || strings.HasSuffix(f.Function, "::"+function)
}

// digest gives the verdict, each rank and each gap a line.
func digest(r *probe.Report) string {
	v := r.Verdict
	var ranks, gaps []string
	for _, rank := range r.Ranks {
		var frames []string
		for _, f := range rank.Frames {
			name := cmp.Or(f.Function, f.Module, "?")
			if f.Line != 0 {
				name += fmt.Sprint(":", f.Line)
			}
			frames = append(frames, name)
		}
		ranks = append(ranks, fmt.Sprintf("rank %d, pid %d on %s, %s: %s",
			rank.Rank, rank.PID, rank.Host, rank.Role, strings.Join(firstOf(slices.Compact(frames), 12), " < ")))
	}
	for _, g := range r.Gaps {
		gaps = append(gaps, fmt.Sprintf("gap on %s: %s", g.Host, g.Message))
	}
	verdict := fmt.Sprintf("verdict: %s %s %v %v: %s", v.Kind, v.Signal, v.Ranks, v.Hosts, v.Summary)
	return strings.Join(slices.Concat([]string{verdict}, firstOf(ranks, 8), firstOf(gaps, 4)), "\n")
}

func firstOf(items []string, count int) []string {
	if len(items) <= count {
		return items
	}
	return append(items[:count:count], fmt.Sprintf("(%d more)", len(items)-count))
}
