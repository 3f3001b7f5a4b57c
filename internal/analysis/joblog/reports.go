package joblog

import (
	"cmp"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/base/signals"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// reports are in the order of the output.
type reports []*report

func (rs reports) first(test func(*report) bool) *report { return lists.Find(rs, test) }
func (rs reports) where(test func(*report) bool) reports { return lists.Where(rs, test) }

// before reports whether both exist and r was written first.
func (r *report) before(o *report) bool {
	return r != nil && o != nil && r.Input == o.Input && (r.Line < o.Line || r.Line == o.Line && r.order < o.order)
}

// episode returns the reports that belong to the same failure as cause: a script
// may run one step after another, and each may fail in its own way.
func (rs reports) episode(cause *report) reports {
	var next *report  // the first report of the next failure
	var since *report // the first after the last sign of this step's end
	step, last := "", cause
	for _, r := range rs.where(cause.before) {
		if r.plainLines-last.plainLines > linesWhileDying {
			next = r
			break
		}
		if step != "" && r.Step != "" && r.Step != step && r.Step != slurm.BatchStep {
			next = cmp.Or(since, r)
			break
		}
		if step, last, since = cmp.Or(step, r.Step), r, cmp.Or(since, r); r.Victim {
			since = nil
		}
	}
	return rs.where(func(r *report) bool {
		return r != next && !next.before(r) && (!r.before(cause) || cause.plainLines-r.plainLines <= linesWhileDying)
	})
}

// endsStep reports whether r says that the remaining tasks are being killed.
func endsStep(r *report) bool {
	return r.Source == "slurm" && r.Victim && (r.Kind == Cleanup || r.Kind == Cancelled)
}

func (rs reports) endedBetween(a, b *report) bool {
	return rs.first(func(r *report) bool { return endsStep(r) && a.before(r) && r.before(b) }) != nil
}

// echoes reports whether r may be no more than the end of one of these victims: a
// process that lost its peer, handled SIGTERM, or was a launcher's proxy.
func (rs reports) echoes(r *report) bool {
	if r.Kind != Exit && r.Kind != Abort && r.Kind != NoFinalize && (r.Signal != signals.ABRT || isOwnFault(r)) {
		return false
	}
	return rs.first(func(v *report) bool {
		if !v.Victim || !v.before(r) || r.plainLines-v.plainLines > linesWhileDying {
			return false
		}
		if r.Source == "slurm" && (endsStep(v) || v.is(proxied)) {
			return true
		}
		if !v.Lost && (v.Kind != Signal || v.is(secondHand)) {
			return false
		}
		// A victim that has a name accounts for no other process.
		if a, b := max(v.Rank, v.Task), max(r.Rank, r.Task); a >= 0 && b >= 0 {
			return a == b || r.Source == "slurm" && v.Source == "nccl"
		}
		return true
	}) != nil
}
