package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/config"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/output/render"
	"github.com/jobcrash/jobcrash/internal/output/share"
)

// configureBytes holds a distribution's configure line, which repeats its flags for each compiler.
const configureBytes = 3000

func writeMPI(s *section, r *analysis.Report) {
	for _, l := range r.MPI {
		s.add("- %s in %s, build id %s", code(l.String()), code(l.Path), code(l.BuildID))
		s.fact("Device", l.Device)
	}
	for _, l := range r.MPI {
		if l.Configure != "" {
			s.add("\n%s was configured with:", code(l.String()))
			s.block([]string{clip(l.Configure, configureBytes)})
		}
		if l.Compilers != "" {
			s.add("\nIts compilers: %s", code(strings.Join(strings.Fields(l.Compilers), " ")))
		}
	}
}

// typicalRank returns the rank whose setting stands for the job's, or nil.
func typicalRank(r *analysis.Report, knows func(*archive.Process) bool) *launch.Rank {
	return lists.Find(slices.Concat(r.Verdict.Origins, subject(r)), func(k *launch.Rank) bool { return knows(k.Process()) })
}

func writeModules(s *section, r *analysis.Report) {
	k := typicalRank(r, func(p *archive.Process) bool { return p.Modules != archive.None })
	if k == nil {
		return
	}
	var first, rest []string
	for _, m := range k.Modules() {
		if line := clip(m.Path+" "+m.BuildID, lineBytes); m.Path == k.Program || mpi.IsRuntimeLibrary(path.Base(m.Path)) {
			first = append(first, line)
		} else {
			rest = append(rest, line)
		}
	}
	s.add("%s:", describeRanks([]*launch.Rank{k}))
	s.block(append(first, rest...))
}

func writeVariables(s *section, r *analysis.Report) {
	var environ []string
	if k := typicalRank(r, func(p *archive.Process) bool { return p.Env != nil }); k != nil {
		s.add("%s:", describeRanks([]*launch.Rank{k}))
		environ = k.Node.Environ(k.Process().Env)
	} else if script, err := r.Environments(analysis.Choice{}, false); err == nil && len(script) > 0 {
		s.add("The script:")
		environ = script[0].Node.Environ(script[0].Process().Env)
	}
	// What the user set comes before what launchers did, in case the room runs out.
	var set, given, uneven []string
	for _, v := range environ {
		if name, _, _ := strings.Cut(v, "="); share.Variable(name) && mpi.DiffersByRank(name) {
			given = append(given, clip(v, lineBytes))
		} else if share.Variable(name) {
			set = append(set, clip(v, lineBytes))
		}
	}
	s.block(append(set, given...))
	if r.Noun() == launch.NounProcess {
		return // separate commands are not meant to be alike
	}
	for _, d := range launch.Differences(subject(r), func(name string) bool { return !share.Variable(name) || mpi.DiffersByRank(name) }) {
		for _, v := range d.Values {
			value := d.Name + "=" + v.Value
			if v.Unset {
				value = d.Name + " unset"
			}
			uneven = append(uneven, clip(plural(r.Noun())+" "+phrase.Ranges(launch.Numbers(v.Ranks), 4)+": "+value, lineBytes))
		}
	}
	if len(uneven) > 0 {
		s.add("\nThese differ between %s:", plural(r.Noun()))
		s.block(uneven)
	}
}

func writeNodes(s *section, r *analysis.Report) {
	facts := func(node *launch.Node) string {
		n := node.Node
		return fmt.Sprintf("%s, kernel %s, %s; %d CPUs, %s; %s of memory; Slurm %s", cmp.Or(n.OS, "Linux"), n.Kernel, n.Arch,
			n.CPUs, cmp.Or(n.CPU, "model unknown"), wholeGiB(n.Memory), cmp.Or(n.SlurmVersion, "unknown"))
	}
	for _, same := range lists.GroupBy(r.Nodes, facts) {
		hosts := lists.Map(same, func(n *launch.Node) string { return n.Host })
		s.add("- %s: %s", code(phrase.FewOf(slices.Compact(hosts))), code(facts(same[0])))
	}
	for _, line := range render.GPULines(r, false, render.GPUAddresses) {
		s.fact("GPU", line)
	}
	if k := typicalRank(r, func(*archive.Process) bool { return true }); k != nil {
		s.fact("Soft limits", limits(k))
		s.fact("Bound to CPUs", k.Process().CPUs)
	}
}

// wholeGiB rounds, since like nodes differ by a few pages.
func wholeGiB(bytes uint64) string { return fmt.Sprintf("%d GiB", (bytes+1<<29)>>30) }

// limits returns those of a rank that MPI libraries run into.
func limits(k *launch.Rank) string {
	var words []string
	for _, name := range []string{"stack", "memlock", "as", "nofile"} {
		switch soft, known := k.Limit(name); {
		case !known:
		case soft == archive.Unlimited:
			words = append(words, name+" unlimited")
		case name == "nofile":
			words = append(words, fmt.Sprintf("%s %d", name, soft))
		default:
			words = append(words, fmt.Sprintf("%s %s", name, config.Size(soft)))
		}
	}
	return strings.Join(words, ", ")
}
