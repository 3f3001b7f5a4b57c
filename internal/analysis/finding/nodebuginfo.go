package finding

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/analysis/backtrace"
	"github.com/jobcrash/jobcrash/internal/analysis/launch"
	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
)

func init() { register(150, "no-debug-info", noDebugInfo) }

// noDebugInfo names only files that the user can have built.
func noDebugInfo(j *Job) *Finding {
	ranks := j.Verdict.Origins
	if j.Verdict.Hang && j.Verdict.Launch != nil {
		for _, w := range j.Verdict.Launch.Waits() {
			ranks = append(slices.Clip(ranks), w.Ranks[0])
		}
	}
	var order []string
	bare, hasLines, seen := map[string]backtrace.Frame{}, map[string]bool{}, map[*backtrace.Stack]bool{}
	for _, r := range ranks {
		if seen[r.Stack] {
			continue
		}
		seen[r.Stack] = true
		for _, f := range r.Stack.Frames {
			if f.Layer != backtrace.Application || f.Module == "" || hasLines[f.Module] {
				continue
			}
			if _, known := bare[f.Module]; f.Line > 0 {
				hasLines[f.Module] = true
			} else if !known {
				bare[f.Module], order = f, append(order, modulePath(r, f.Module))
			}
		}
	}
	order = slices.DeleteFunc(order, func(file string) bool { return hasLines[path.Base(file)] || backtrace.IsPackaged(file) })
	if len(order) == 0 {
		return nil
	}
	f := &Finding{
		Message: sentence("%s %s no debug information, so the stacks lack source lines", phrase.FewOf(order), verb(len(order), "has", "have")),
		Advice:  fmt.Sprintf("Rebuild %s with -g, which does not slow it, and do not strip it. If you kept its debug file, pass --debug-dir.", path.Base(order[0])),
	}
	for _, file := range order {
		frame := bare[path.Base(file)]
		f.Evidence = append(f.Evidence, fmt.Sprintf("no line for %s in %s (build id %s)", frame.Name(), file, cmp.Or(frame.BuildID, "none")))
	}
	return f
}

func modulePath(r *launch.Rank, name string) string {
	return cmp.Or(lists.Find(r.Node.Modules, func(m archive.Module) bool { return path.Base(m.Path) == name }).Path, name)
}
