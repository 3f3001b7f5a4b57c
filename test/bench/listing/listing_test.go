package listing_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jobcrash/jobcrash/internal/storage/storekey"
	"github.com/jobcrash/jobcrash/test/bench/measure"
	"github.com/jobcrash/jobcrash/test/lab"
)

// defaultLimit is how many jobs a list takes unless it is told otherwise.
const defaultLimit = 100

// cost is what one command took.
type cost struct{ seconds, cpuSeconds, mib float64 }

func (c cost) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(c.seconds, "s")
	b.ReportMetric(c.cpuSeconds, "cpu-s")
	b.ReportMetric(c.mib, "MiB")
}

// run has GNU time measure memory, since a child of this process would inherit its peak.
func (s *site) run(b *testing.B, config string, args ...string) (stdout string, c cost) {
	began := time.Now()
	out, err := s.Cluster.Exec(lab.Command{Args: append([]string{"time", "--format=%U %S %M", "jobcrash", "--config", config}, args...)})
	c.seconds = time.Since(began).Seconds()
	must(b, err)
	var user, system, kib float64
	usage := strings.TrimPrefix(out.Stderr, "jobcrash: earlier jobs are left out (see --limit)\n")
	if _, err := fmt.Sscan(usage, &user, &system, &kib); err != nil {
		b.Fatalf("%q: %.2000s", args, out.Stderr)
	}
	c.cpuSeconds, c.mib = user+system, kib/1024
	return out.Stdout, c
}

// lastDay lists all the jobs of the last day, which are more than the default limit.
func (s *site) lastDay(b *testing.B, config string) cost {
	inLastDay := func() int {
		return slices.IndexFunc(s.jobs, func(j job) bool { return time.Since(j.end) > 24*time.Hour })
	}
	most := inLastDay()
	out, c := s.run(b, config, "list", "--since=1d", "--limit=0")
	lines := slices.Collect(strings.Lines(out))[1:]
	if len(lines) > most || len(lines) < inLastDay() {
		b.Fatalf("%d jobs were listed, of %d", len(lines), most)
	}
	for i, line := range lines {
		j := s.jobs[i]
		if got := strings.Fields(line); got[0] != fmt.Sprint(j.ID) || got[1] != j.user() || !slices.Contains(got, j.kind) {
			b.Fatalf("in place of job %d of %s, a failure of the kind %s: %s", j.ID, j.user(), j.kind, line)
		}
	}
	return c
}

// group runs list --group with flags that should make it take the latest n jobs.
func (s *site) group(b *testing.B, config string, n int, flags ...string) cost {
	out, c := s.run(b, config, append([]string{"list", "--group"}, flags...)...)
	got, want := map[string]int{}, map[string]int{}
	for line := range strings.Lines(out) {
		if signature, rest, ok := strings.Cut(line, "  seen "); ok && !strings.HasPrefix(line, " ") {
			count := 1
			_, _ = fmt.Sscan(rest, &count) // or it says "once"
			got[signature] = count
		}
	}
	for _, j := range s.jobs[:n] {
		want[j.signature]++
	}
	if !maps.Equal(got, want) {
		b.Fatalf("the groups are %v, want %v", got, want)
	}
	return c
}

func (s *site) defaultGroup(b *testing.B, config string) cost {
	return s.group(b, config, defaultLimit)
}

// BenchmarkTargetList has as its baseline the same command in a store of a tenth the size.
func BenchmarkTargetList(b *testing.B) {
	s := newSite(b)
	for _, way := range []struct {
		name   string
		config func(size int) string
	}{{"S3", s.bucket}, {"directory", s.directory}, {"gateway", s.gateway}} {
		configs := map[bool]string{true: way.config(large), false: way.config(small)}
		for _, command := range []struct {
			name   string
			target float64
			run    func(*testing.B, string) cost
		}{{"list --since 1d, all 275", 1, s.lastDay}, {"list --group, latest 100", 10, s.defaultGroup}} {
			var pairs measure.Pairs
			for range 5 {
				pairs.Add(func(on bool) float64 { return command.run(b, configs[on]).seconds })
			}
			pairs.Level(b, measure.Row{
				Work: command.name + " of 100,000 jobs, " + way.name, Baseline: "of 10,000 jobs", Unit: "s", Target: command.target,
			})
		}
	}
}

// BenchmarkListGrowth measures each store with 10 ms of latency, all of its jobs at once, and what
// it costs without a calendar, as an earlier release leaves it.
func BenchmarkListGrowth(b *testing.B) {
	s := newSite(b)
	for _, size := range []int{small, large} {
		var requests atomic.Int64
		near, far := s.bucket(size), s.distant(size, &requests)
		step := func(name string, run func(*testing.B) cost) {
			b.Run(fmt.Sprintf("%djobs/%s", size, name), func(b *testing.B) {
				requests.Store(0)
				if run(b).report(b); requests.Load() > 0 {
					b.ReportMetric(float64(requests.Load()), "requests")
				}
			})
		}
		step("day-10ms", func(b *testing.B) cost { return s.lastDay(b, far) })
		step("group-10ms", func(b *testing.B) cost { return s.defaultGroup(b, far) })
		step("group-1000-10ms", func(b *testing.B) cost { return s.group(b, far, 1000, "--limit=1000") })
		step("group-all", func(b *testing.B) cost { return s.group(b, near, size, "--limit=0") })
		step("group-all-gateway", func(b *testing.B) cost { return s.group(b, s.gateway(size), size, "--limit=0") })
		must(b, os.RemoveAll(filepath.Join(s.folder(size), storekey.CalendarPrefix(lab.Name))))
		step("day-10ms-without-calendar", func(b *testing.B) cost { return s.lastDay(b, far) })
		step("reindex", func(b *testing.B) cost {
			out, c := s.run(b, near, "reindex")
			if !strings.HasSuffix(out, fmt.Sprintf(" %d\n", size)) {
				b.Fatal(out)
			}
			s.lastDay(b, near)
			return c
		})
	}
}
