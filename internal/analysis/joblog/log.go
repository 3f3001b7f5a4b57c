package joblog

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/jobcrash/jobcrash/internal/base/lists"
	"github.com/jobcrash/jobcrash/internal/hpc/slurm"
)

// Of each series of like events the first and last few are kept, and between them
// those that name a new process, while there is room.
const (
	keptFirst = 16
	keptLast  = 4
	maxExtra  = 4096
	maxSeries = 512
	maxText   = 400
)

// Log is what a job's output says about failures. The zero value is ready to use.
type Log struct {
	// Events is in the order of the output, and bounded however long that is.
	Events []Event

	reports    []report // Events, with their traits
	series     map[seriesKey]*series
	extra      int
	read       int       // lines
	proxied    bool      // Slurm's tasks, or the labels, are not ranks
	plainLines []int     // for each input, its number of ordinary lines
	lines      []line    // those before the first message of each kind, and before each input's end
	remarked   []*remark // see remarks
	choruses   choruses
}

// seriesKey holds all that decides an event's part in a failure, so that a flood
// of victims cannot push out the one cause.
type seriesKey struct {
	kind   Kind
	traits trait
	signal uint8
	victim bool
	step   bool
}

type series struct {
	first   []report
	last    [keptLast]report // a ring
	later   int              // how many reports have entered it
	writers map[writer]bool
}

func (l *Log) add(r *report) {
	l.proxied = l.proxied || r.is(proxied)
	key := seriesKey{r.Kind, r.traits, uint8(r.Signal), r.Victim, r.Step != ""}
	s := l.series[key]
	if s == nil {
		if len(l.series) >= maxSeries {
			return
		}
		if l.series == nil {
			l.series = map[seriesKey]*series{}
		}
		s = &series{writers: map[writer]bool{}}
		l.series[key] = s
	}
	w := writer{rank: r.Rank, task: r.Task, pid: r.PID}
	if few := l.choruses.join(r) || len(s.first) < keptFirst; few || !r.Victim && l.extra < maxExtra && (r.Tasks != "" || !s.writers[w]) {
		if !few {
			l.extra++
		}
		s.writers[w], s.first = true, append(s.first, r.tidy())
		return
	}
	slot := &s.last[s.later%keptLast]
	frames := append(slot.Frames[:0], r.Frames...)
	*slot = *r
	slot.Frames = frames
	s.later++
}

// publish lists what the series hold.
func (l *Log) publish() {
	l.reports, l.remarked = l.reports[:0], nil
	for _, s := range l.series {
		l.reports = append(l.reports, s.first...)
		l.reports[len(l.reports)-1].Count += max(0, s.later-keptLast)
		for i := range min(s.later, keptLast) {
			l.reports = append(l.reports, s.last[i].tidy())
		}
	}
	slices.SortFunc(l.reports, func(a, b report) int {
		return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Line, b.Line), cmp.Compare(a.order, b.order))
	})
	l.dropEarlierJobs()
	l.Events = make([]Event, len(l.reports))
	for i := range l.reports {
		l.reports[i].Unsure = l.reports[i].is(unsure)
		l.Events[i] = l.reports[i].Event
	}
}

// Lines returns how many lines were read, without the empty ones at the end.
func (l *Log) Lines() int { return l.read }

// EditTexts lets edit change what the events quote of the output. It is also shown
// each name joined to its message, as a verdict prints them.
func (l *Log) EditTexts(edit func(texts []*string)) {
	var texts []*string
	for i := range l.reports {
		r := &l.reports[i]
		texts = append(texts, &r.Text, &r.Message, &r.Name, &r.Function, &r.Cause, new(r.Name+": "+r.Message))
		if r.Chorus != nil {
			texts = append(texts, &r.Chorus.Group, &r.Chorus.Call)
		}
		for j := range r.Frames {
			texts = append(texts, &r.Frames[j].Function, &r.Frames[j].File)
		}
	}
	for _, r := range l.remarks() {
		texts = append(texts, &r.Text, &r.Message, &r.Name, &r.Cause)
	}
	edit(texts)
	for i := range l.reports {
		l.Events[i] = l.reports[i].Event
	}
}

// tidy does the work that only a kept report is worth, and frees it from its lines.
func (r *report) tidy() report {
	t := *r
	t.Count = 1
	if _, err := netip.ParseAddr(t.Host); err != nil && !isHostList(t.Host) {
		t.Host = slurm.ShortHost(t.Host)
	}
	if t.Address == "(nil)" {
		t.Address = "0x0"
	}
	for _, prefix := range []string{"PMPI_", "internal_"} {
		if name, ok := strings.CutPrefix(t.Function, prefix); ok {
			t.Function = "MPI_" + name
		}
	}
	// A time in an unknown form stays zero.
	t.Time, _ = time.Parse("2006-01-02T15:04:05", strings.Replace(t.clock, "_", "T", 1))
	t.clock, t.latest = "", ""
	for _, text := range []*string{&t.Host, &t.Job, &t.Step, &t.Address, &t.Function, &t.Name, &t.Message, &t.Cause, &t.Text} {
		*text = clip(*text)
	}
	t.Tasks, t.Frames = strings.Clone(t.Tasks), lists.Map(r.Frames, func(f Frame) Frame { return Frame{clip(f.Function), clip(f.File), f.Line} })
	return t
}

// clip returns a short, valid copy of text.
func clip(text string) string {
	if text = strings.TrimSpace(text); len(text) > maxText {
		text = text[:maxText] + "..."
	}
	return strings.Clone(strings.ToValidUTF8(text, ""))
}
