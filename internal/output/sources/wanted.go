package sources

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// clockSlack covers a file server's clock, and the coarseness of a process's start time.
const clockSlack = 2 * time.Second

// wanted is a source file, with the first frame that names it.
type wanted struct {
	backtrace.Frame
	node    *launch.Node
	process *archive.Process
	since   time.Time // after which a change cannot have been in the process
}

func (w *wanted) isLibrary() bool { return w.Layer != backtrace.Application }

// wantedBy lists each file once. In case the room runs out, the application's come first, and
// among them those of the verdict.
func wantedBy(r *analysis.Report) []*wanted {
	var all []*wanted
	paths, stacks := map[string]bool{}, map[*backtrace.Stack]bool{}
	add := func(n *launch.Node, p *archive.Process, s *backtrace.Stack) {
		if s == nil || stacks[s] {
			return
		}
		stacks[s] = true
		for _, f := range s.Frames {
			// Python names what has no file <string> or <frozen runpy>.
			if f.Path != "" && !strings.HasPrefix(f.Path, "<") && !paths[f.Path] {
				paths[f.Path], all = true, append(all, &wanted{f, n, p, lastUnchanged(r, p)})
			}
		}
	}
	// These stacks may have frames that only the output gave.
	for _, k := range r.Verdict.Origins {
		add(k.Node, k.Process(), k.Stack)
	}
	if n := lists.Find(r.Nodes, func(n *launch.Node) bool { return n.Job.Dir != "" }); r.Verdict.Fact != nil {
		n = cmp.Or(n, r.Nodes[0])
		add(n, &archive.Process{Dir: n.Job.Dir, Modules: archive.None}, r.Verdict.Fact.Stack)
	}
	for _, k := range r.Ranks {
		add(k.Node, k.Process(), k.Stack)
	}
	for _, n := range r.Nodes {
		for i := range n.Processes() {
			for _, s := range n.Processes()[i].Snapshots {
				for _, t := range s.Threads {
					add(n, &n.Processes()[i], n.Stack(t))
				}
			}
		}
	}
	return slices.Concat(lists.Where(all, func(w *wanted) bool { return !w.isLibrary() }), lists.Where(all, (*wanted).isLibrary))
}

// lastUnchanged goes by the process's start and not the job's, since a job may write or build its program.
func lastUnchanged(r *analysis.Report, p *archive.Process) time.Time {
	end := r.Job.End
	if p.Exit != nil && !p.Exit.Time.IsZero() {
		end = p.Exit.Time
	}
	if start := p.Start.Add(clockSlack); !p.Start.IsZero() && start.Before(end) {
		return start
	}
	return end
}
