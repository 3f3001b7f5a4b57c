package mpicall

import "github.com/jobcrash/jobcrash/internal/stack/mpicall/dataflow"

// decoded keeps what does not depend on a process, since a node's ranks mostly wait at the same places.
type decoded struct {
	functions    map[place]outcome[*dataflow.Function]
	instructions int
	summaries    map[stretch]outcome[*dataflow.Summary]
}

// maxInstructions are kept, which take about 16 MiB.
const maxInstructions = 1 << 18

// place is the start of a function.
type place struct {
	module *module
	entry  uint64
}

// stretch is a function as far as one instruction, or as far as its tail calls of one target.
type stretch struct {
	place
	site uint64
	exit dataflow.Target
	left bool
}

type outcome[T any] struct {
	result T
	err    error
}

func (d *decoded) function(p place) (*dataflow.Function, error) {
	o := remember(&d.functions, p, func(p place) outcome[*dataflow.Function] {
		f, err := dataflow.Decode(p.module, p.entry)
		if err == nil {
			if d.instructions += f.Size(); d.instructions > maxInstructions {
				d.functions, d.instructions = nil, f.Size()
			}
		}
		return outcome[*dataflow.Function]{f, err}
	})
	return o.result, o.err
}

func (d *decoded) summary(s stretch) (*dataflow.Summary, error) {
	o := remember(&d.summaries, s, func(s stretch) (o outcome[*dataflow.Summary]) {
		f, err := d.function(s.place)
		if o.err = err; err != nil {
			return o
		}
		sites := []uint64{s.site}
		if s.left {
			sites = nil
			for _, exit := range f.Exits() {
				if exit.Target == s.exit {
					sites = append(sites, exit.Site)
				}
			}
		}
		o.result, o.err = f.At(sites...)
		return o
	})
	return o.result, o.err
}
