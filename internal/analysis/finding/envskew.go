package finding

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

func init() { register(140, "env-skew", envSkew) }

func envSkew(j *Job) *Finding {
	all := j.ranks()
	// Each program of a launch may be given its own variables.
	ranks := lists.Where(all, func(r *launch.Rank) bool { return path.Base(r.Program) == path.Base(all[0].Program) })
	nodes := len(launch.Hosts(ranks))
	differences := slices.DeleteFunc(launch.Skew(ranks), func(d launch.Difference) bool {
		return deliberate(d, len(ranks), nodes) || onlyMPIPrefix(d, ranks[0])
	})
	if len(differences) == 0 {
		return nil
	}
	d := differences[0]
	usual, odd := d.Values[0], d.Values[len(d.Values)-1]
	more := ""
	if len(differences) > 1 {
		more = fmt.Sprintf(", and %d more %s", len(differences)-1, verb(len(differences)-1, "variable differs", "variables differ"))
	}
	f := &Finding{
		Message: sentence("%s is %s for %s but %s for %s%s", d.Name, value(odd), launch.Subject(odd.Ranks), value(usual), launch.Subject(usual.Ranks), more),
		Advice:  "See all differences with jobcrash env --diff. Look for a start-up file or wrapper that sets the variable on some nodes, or a launcher that does not pass it on.",
	}
	for _, d := range differences {
		for _, v := range d.Values[:min(len(d.Values), 3)] {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s is %s for %s", d.Name, value(v), launch.Subject(v.Ranks)))
		}
	}
	return f
}

// deliberate recognises what wrappers set: a value for each rank, one for each
// node, and one for each place on a node, such as a device.
func deliberate(d launch.Difference, ranks, nodes int) bool {
	all := func(match func(launch.Value) bool) bool {
		return !slices.ContainsFunc(d.Values, func(v launch.Value) bool { return v.Unset || !match(v) })
	}
	return all(func(v launch.Value) bool { return strings.Contains(v.Value, v.Ranks[0].Host) }) ||
		all(func(v launch.Value) bool {
			return len(v.Ranks) == 1 && (ranks > 2 || strings.Contains(v.Value, fmt.Sprint(v.Ranks[0].Rank)))
		}) ||
		nodes > 2 && len(d.Values) == nodes && all(func(v launch.Value) bool { return len(launch.Hosts(v.Ranks)) == 1 }) ||
		nodes > 1 && all(func(v launch.Value) bool { return len(launch.Hosts(v.Ranks)) >= max(2, nodes-1) })
}

// onlyMPIPrefix recognises search paths that differ only in the MPI's own
// directories, which Open MPI adds on all nodes but the first.
func onlyMPIPrefix(d launch.Difference, r *launch.Rank) bool {
	var own []string
	if library := r.Library(); library != nil {
		own = append(own, library.Path)
	}
	for _, p := range r.Node.Processes() {
		if mpi.StartsRanks(p.Executable) {
			own = append(own, p.Executable)
		}
	}
	if !strings.HasSuffix(d.Name, "PATH") {
		return false
	}
	others := func(v launch.Value) []string {
		return slices.DeleteFunc(strings.Split(v.Value, ":"), func(dir string) bool {
			return dir == "" || slices.ContainsFunc(own, func(file string) bool { return path.Dir(dir) == path.Join(file, "../..") })
		})
	}
	return !slices.ContainsFunc(d.Values, func(v launch.Value) bool { return !slices.Equal(others(v), others(d.Values[0])) })
}

func value(v launch.Value) string {
	if v.Unset {
		return "unset"
	}
	return fmt.Sprintf("%.80q", v.Value)
}
