package joblog

import (
	"slices"
	"strings"
)

// undecided returns the most telling sign of a failure in output that shows no cause.
func (l *Log) undecided(all reports) []*Failure {
	signs := all.where(func(r *report) bool {
		switch {
		case r.Kind == Note, r.Kind == MemoryLock, r.Kind == SharedMemoryFull, r.Kind == Singletons:
			return false
		case r.isSetup() && r.isPreparation() && l.workedElsewhere(r):
			return false
		case r.is(survivable):
			return l.workAfter(r, nil) <= linesInDoubt
		}
		return r.Message != "STOP 0"
	})
	if len(signs) == 0 {
		return l.endsInError()
	}
	telling := slices.MaxFunc(signs, func(a, b *report) int { return doubtWeight(a) - doubtWeight(b) })
	f := &Failure{ByStatus: telling.is(doubtful), cause: telling, messages: reports{telling}, context: signs}
	if telling.Victim && !telling.Lost || telling.Kind == Signal {
		f.words = l.wordsBefore(telling)
	} else if telling.is(survivable | uncaught) {
		f.words = slices.DeleteFunc(l.LastWords(), func(e Event) bool {
			return !e.LooksLikeError() || e.Input == telling.Input && e.Line <= telling.Line || e.Quote() == telling.Quote()
		})
	}
	if telling.Source == "hydra" && telling.Kind == Signal && !telling.Victim {
		f.Hosts = hostsOf(f.messages)
	}
	return []*Failure{f}
}

func doubtWeight(r *report) int {
	switch {
	case r.Kind == Signal && r.is(doubtful), r.Kind == OutOfMemory:
		return 5
	case r.Lost:
		return 4
	case isKill(r), r.Kind == Cancelled:
		return 3
	case r.is(survivable) && !r.Victim:
		return 0
	case r.Kind != Cleanup:
		return 2
	}
	return 1
}

// endsInError returns the failure that no format knows, if some input's last line of work calls itself an error.
func (l *Log) endsInError() []*Failure {
	words := l.LastWords()
	if len(words) == 0 {
		return nil
	}
	all := l.remarks()
	m := all[slices.IndexFunc(all, func(m *remark) bool {
		return m.Input == words[0].Input && m.Line == words[0].Line && m.Text == words[0].Text
	})]
	r := &report{Event: m.Event, plainLines: m.index}
	succeeded := slices.ContainsFunc(l.after(r), func(o *remark) bool { return o.tone() == work && claimsSuccess(o.Text) })
	if worked := l.workAfter(r, nil); !m.ordinary || succeeded || m.tone() < trouble || worked > linesInDoubt ||
		m.tone() == trouble && (worked > 0 || l.workedElsewhere(r)) {
		return nil
	}
	return []*Failure{{words: words}}
}

func claimsSuccess(text string) bool {
	return contains(strings.ToLower(text), "success", "normal termination", "terminated normally", "converged", "saved", "wrote", "written")
}
