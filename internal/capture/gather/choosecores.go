//go:build linux

package gather

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/base/phrase"
	"github.com/jobcrash/jobcrash/internal/capture/corepipe"
	"github.com/jobcrash/jobcrash/internal/capture/journal"
)

// What can become of a core, as a gap puts it.
const (
	isSlim      = "was kept slim, without most of its heap"
	isDropped   = "was not kept"
	isTruncated = "is truncated, so its stacks and environment may be incomplete"
)

// loss is one gap, for all the cores that met the same fate for the same reason.
type loss struct {
	fate string
	cut  corepipe.Cut
	pids []int
}

func (g *gatherer) noteLoss(pid int, fate string, cut *corepipe.Cut) {
	i := slices.IndexFunc(g.losses, func(l loss) bool { return l.fate == fate && l.cut == *cut })
	if i < 0 {
		i, g.losses = len(g.losses), append(g.losses, loss{fate: fate, cut: *cut})
	}
	g.losses[i].pids = append(g.losses[i].pids, pid)
}

func (g *gatherer) addLosses() {
	for _, l := range g.losses {
		slices.Sort(l.pids)
		whose := "pid " + phrase.Ranges(l.pids, 8)
		if len(l.pids) > 1 {
			whose = fmt.Sprintf("each of %d processes (%s)", len(l.pids), whose)
		}
		g.AddGap(l.cut.Setting, "the core of %s %s: %s", whose, l.fate, l.cut.Reason)
	}
}

// planCores gives every core room for its slim form before any gets more.
func (g *gatherer) planCores(cores []*core) {
	limits := g.request.Capture
	var kept []*core
	for _, c := range cores {
		if c.slimCost > g.room {
			g.noteLoss(c.pid, isDropped, corepipe.OverNodeLimit(limits))
			continue
		}
		g.room -= c.slimCost
		c.item, kept = archive.CoreItem(g.ID, len(kept)), append(kept, c)
	}
	whole := map[string]int{}
	for _, c := range kept {
		var cut *corepipe.Cut
		switch {
		case c.piped != nil && c.piped.Slim:
			cut = &c.piped.Cut
		case limits.CoreLimit > 0 && c.cost > int64(limits.CoreLimit) && !c.atLimit:
			cut = corepipe.OverCoreLimit(limits)
		case c.piped == nil && whole[c.signature] >= limits.FullCores:
			cut = corepipe.OverFullCores(limits)
		case c.cost-c.slimCost > g.room:
			cut = corepipe.OverNodeLimit(limits)
		}
		if c.slim = cut != nil; c.slim {
			g.noteLoss(c.pid, isSlim, cut)
		} else {
			g.room -= c.cost - c.slimCost
			whole[c.signature]++
		}
		snapshot := &g.Processes[c.process].Snapshots[c.snapshot]
		snapshot.Core, snapshot.Slim = c.item, c.slim
	}
	g.addLosses()
}

// slimLimit bounds a slim core.
func (g *gatherer) slimLimit() int64 {
	if limit := g.request.Capture.CoreLimit; limit > 0 {
		return int64(limit)
	}
	return int64(g.request.Capture.NodeLimit)
}

// sendCores returns the cores that are done with: sealed, or not to be kept.
func (g *gatherer) sendCores(cores []*core, sink Sink) (done []*core, err error) {
	for _, c := range cores {
		sealed := false
		if c.item != "" {
			if sealed, err = g.sendCore(c, sink); err != nil {
				return nil, err
			}
		}
		if sealed || c.item == "" {
			done = append(done, c)
		}
	}
	return done, nil
}

func (g *gatherer) sendCore(c *core, sink Sink) (sealed bool, err error) {
	copyCore := c.copyWhole
	if c.slim {
		slim, err := c.readSlim(g.slimLimit(), g.secrets)
		// The sink numbers the cores, so it must hear of one that fails too.
		copyCore = func(w io.Writer) error {
			if err == nil {
				_, err = w.Write(slim)
			}
			return err
		}
	}
	content, w := io.Pipe()
	defer content.Close()
	go func() { w.CloseWithError(copyCore(w)) }()
	return sink.Bulk(Bulk{Item: c.item, What: c.String(), Content: content})
}

// setsCoreLimit matches the shell commands that ask for cores.
var setsCoreLimit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`(?m)^[^#\n]*(\bulimit\s[^;&|#\n]*-[SH]*c[SH]*\s*["']?(unlimited|hard|[1-9$])|\b(un)?limit\s+core|\bprlimit\s[^;&|#\n]*(--core|-c))`)
})

// onlyForUs reports whether the core exists only because the plugin raised the
// limit. A core does not record its limit, so unless the recorder read it, a
// ulimit is known only from the text of the script or the command.
func (g *gatherer) onlyForUs(c *core) bool {
	if c.recorded != nil {
		for _, l := range c.recorded.Limits {
			// The recorder may have taken the limit back after the kernel had read it.
			if l.Name == "core" && (l.Soft != 0 || c.recorded.NoCore.Reason == "") {
				return journal.IsLentLimit(l.Soft)
			}
		}
	}
	return journal.IsLentLimit(c.step.CoreLimit) &&
		!setsCoreLimit().Match(c.step.Script) && !setsCoreLimit().MatchString(strings.Join(c.step.Args, " "))
}
