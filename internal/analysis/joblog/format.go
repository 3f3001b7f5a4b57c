package joblog

import (
	"slices"
	"sync"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog/pattern"
	"github.com/jobcrash/jobcrash/internal/base/lists"
)

// formats are those of every file format_FAMILY.go, in the order of the files' names.
// Where two have the same longest literal, the earlier is tried first.
var formats [][]format

// register adds a family's table. Each file calls it from its init.
func register(table []format) { formats = append(formats, table) }

// A format is one kind of message.
type format struct {
	source string
	kind   Kind
	match  string // a template of package pattern, with the fields of field.go
	signal int    // the signal that the message implies
	traits trait

	// more are the lines that may follow from the same process. The message ends
	// at one marked last, or after more than gap lines that are none of them.
	more []sequel
	gap  int

	// read takes the lines of a message that templates cannot describe, and end settles it.
	read func(b *block, text string, indent int) (taken bool)
	end  func(*block)

	// earlier reads the ordinary lines before the match, for a message that is known by its end.
	earlier func(*report, []line)

	// fix settles what a template cannot, once the message is whole. It drops the
	// event by clearing its Kind.
	fix func(*report)
}

// A sequel is a later line of a message.
type sequel struct {
	match string
	frame bool // it starts a new frame
	last  bool
	when  func(*report) bool // it applies only then
	fix   func(*report)
}

type trait uint16

const (
	victim     trait = 1 << iota // see Event.Victim
	lead                         // it introduces the next message on its line, and stands alone only without one
	wraps                        // its text may be folded over several lines
	perProcess                   // its lines start with [host:pid], which tells interleaved ones apart
	proxied                      // it shows that Slurm's tasks or the labels are not ranks
	secondHand                   // a launcher says it of a process, later than the process's own words
	unlabelled                   // a label on its line says nothing about who failed
	doubtful                     // it decides nothing by itself
	vague                        // a victim would say the same
	survivable                   // the job may go on after it
	uncaught                     // it ended its process, though the script may go on
	unsure                       // even as the last word, it does not show that the job failed
	numbered                     // its frames start with [1], as the lines of a rank do
	fallback                     // it is a whole line that holds no other message
)

// A report is an Event with what only this package needs to know of it.
type report struct {
	Event
	traits     trait
	clock      string // the time, parsed only if the event is kept
	plainLines int    // how many ordinary lines its input had before its end
	order      int
	ended      bool   // a sequel found that it was the last line
	latest     string // the line that a sequel matched
	said       int    // how many lines of text sequels have read
	local      int    // a rank in the communicator Name, or -1
	progress   Progress
}

func (r *report) is(t trait) bool { return r.traits&t != 0 }

// A matcher is one way to read a format's first line.
type matcher struct {
	*format
	pattern *pattern.Pattern
	sequels []sequelMatcher
}

type sequelMatcher struct {
	*sequel
	pattern *pattern.Pattern
}

// A grammar is all formats, compiled.
type grammar struct {
	index    *pattern.Index
	matchers [][]*matcher // by key
}

// compiled is lazy, so that the other verbs and the epilog do not pay for it.
var compiled = sync.OnceValue(func() *grammar {
	holes := lists.Map(fields, func(f field) pattern.Field { return pattern.Field{Name: f.name, Class: f.class} })
	g := new(grammar)
	var keys []string
	for _, f := range slices.Concat(formats...) {
		var sequels []sequelMatcher
		for i := range f.more {
			for _, p := range pattern.Compile(f.more[i].match, holes) {
				sequels = append(sequels, sequelMatcher{&f.more[i], p})
			}
		}
		for _, p := range pattern.Compile(f.match, holes) {
			k := slices.Index(keys, p.Key)
			if k < 0 {
				k, keys, g.matchers = len(keys), append(keys, p.Key), append(g.matchers, nil)
			}
			g.matchers[k] = append(g.matchers[k], &matcher{&f, p, sequels})
		}
	}
	g.index = pattern.NewIndex(keys)
	return g
})
