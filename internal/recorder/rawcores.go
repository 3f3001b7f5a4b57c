//go:build linux

package recorder

import (
	"fmt"
	"slices"

	"github.com/jobcrash/jobcrash/internal/config"
	"github.com/jobcrash/jobcrash/internal/journal"
	"github.com/jobcrash/jobcrash/internal/perf"
	"github.com/jobcrash/jobcrash/internal/recorder/control"
)

const (
	// smallCores is the room for cores that do not count as large.
	smallCores = 64 << 20
	// unreadCore is what is counted for a process that had gone before it could be measured.
	unreadCore = 1 << 20
	maxLooks   = 1024
)

// rawCores holds a job to its Loan: it counts the cores that the kernel writes
// because of the plugin, and takes the limit back where another would do harm.
type rawCores struct {
	loan         *control.Loan // nil until a task has one
	small, total int64
	large        int
	spent        journal.NoCore
	risks        map[string]string // by directory; "" where there is none, or it is not yet known
	looks        chan look
}

// coreLimit is what a process has of the loan.
type coreLimit struct {
	lent, dumping bool
	takenBack     int64 // when, or 0
}

func (t *tracker) lend(p *process, loan *control.Loan) {
	if t.loan == nil {
		t.risks, t.looks = map[string]string{}, make(chan look, 64)
		go lookForRisks(loan, t.looks, t.inspector.risks)
	}
	t.loan, t.risks[loan.Dir], p.lent = loan, "", true
}

// inherit also reaches a child that was forked just before its parent lost the limit.
func (t *tracker) inherit(p, parent *process) {
	p.lent, p.takenBack, p.NoCore = parent.lent, parent.takenBack, parent.NoCore
	if p.born <= parent.takenBack {
		p.lent = true
		t.takeBack(p, parent.NoCore)
	}
}

func (t *tracker) takeBack(p *process, why journal.NoCore) {
	if p.lent && !p.dumping && takeBackLimit(p.PID) {
		p.lent, p.takenBack, p.NoCore = false, perf.Now(), why
	}
}

func (t *tracker) takeBackAll(why journal.NoCore) {
	for _, p := range t.processes {
		t.takeBack(p, why)
	}
}

// review checks a process of which a visit has just told the limits and the directory.
func (t *tracker) review(p *process) {
	if t.loan == nil {
		return
	}
	if i := slices.IndexFunc(p.Limits, func(l journal.Limit) bool { return l.Name == "core" }); i >= 0 && p.takenBack == 0 {
		p.lent = journal.IsLentLimit(p.Limits[i].Soft)
	}
	switch risk, known := t.risks[p.Dir]; {
	case !p.lent:
	case t.spent.Reason != "":
		t.takeBack(p, t.spent)
	case risk != "":
		t.takeBack(p, control.RiskyDirectory(risk))
	case !known && !t.loan.Files.Unique():
		if len(t.risks) >= maxLooks {
			clear(t.risks)
		}
		select {
		case t.looks <- look{pid: p.PID, dir: p.Dir}:
			t.risks[p.Dir] = ""
		default: // its next visit asks again
		}
	}
}

func (t *tracker) learnRisk(l look) {
	t.risks[l.dir] = l.risk
	for _, p := range t.processes {
		if p.Dir == l.dir {
			t.takeBack(p, control.RiskyDirectory(l.risk))
		}
	}
}

// countCore is called as a process begins to dump. The first core that does not
// fit is cut short, and is the job's last on this node.
func (t *tracker) countCore(p *process) {
	// Several threads may fault together.
	if p.dumping || !p.lent && p.takenBack == 0 {
		return
	}
	p.dumping = true
	switch limit, alive := readCoreLimit(p.PID); {
	case alive && limit.Soft == 0 && p.takenBack != 0:
		go cutCore(p.PID, len(p.threads)) // the kernel may have read the limit before it was taken back
		return
	case alive && !journal.IsLentLimit(limit.Soft), !alive && !p.lent:
		return
	}
	size := measureCore(p.PID)
	if size == 0 {
		size = max(int64(p.PeakMemory), unreadCore)
	}
	if t.spent.Reason == "" {
		if t.spent = t.admitCore(size); t.spent.Reason == "" {
			return
		}
		t.store.check(journal.NoteCoresSpent(t.store.dir, t.spent))
		defer t.takeBackAll(t.spent)
	}
	p.NoCore = t.spent
	go cutCore(p.PID, len(p.threads))
}

func (r *rawCores) admitCore(size int64) (refusal journal.NoCore) {
	size = min(size, r.loan.Share)
	switch {
	case r.total+size > r.loan.Share:
		return journal.NoCore{Setting: "capture.raw_limit", Reason: fmt.Sprintf("the job may write %s of core files on this node", config.Size(r.loan.Share))}
	case r.small+size <= smallCores:
		r.small += size
	case r.large < r.loan.Large:
		r.large++
	default:
		return journal.NoCore{Setting: "capture.full_cores", Reason: fmt.Sprintf("the job had written %d large core files on this node", r.large)}
	}
	r.total += size
	return journal.NoCore{}
}
