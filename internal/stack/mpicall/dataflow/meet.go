package dataflow

import "slices"

// arrival is the state on one of the paths into a block.
type arrival struct {
	*state
	loops bool // the path comes back from later code, so the state is that of the last pass
}

// dispute is a place whose value depends on the path.
type dispute struct {
	origin origin
	values []value
	result *value
}

// meet returns what holds on all the paths that arrive at an address. before is the result of the last pass, or nil.
func (m *machine) meet(address uint64, paths []arrival, before *state) *state {
	paths = m.possible(address, paths)
	s := paths[0].clone()
	if len(paths) == 1 {
		return s
	}
	for _, p := range paths[1:] {
		for area, lowest := range p.exposed {
			s.exposed[area] = min(s.exposed[area], lowest)
		}
		s.forget(func(x slot) bool {
			_, ok := p.find(x.at)
			return !ok
		})
		s.copies = commonCopies(s.copies, p.copies)
	}

	var disputes []dispute
	values := make([]value, len(paths))
	settle := func(d dispute, get func(*state) (value, bool)) {
		var old *value
		if before != nil {
			if v, ok := get(before); ok {
				old = &v
			}
		}
		for i, p := range paths {
			values[i], _ = get(p.state)
		}
		var agreed bool
		if *d.result, agreed = agree(paths, values, old); !agreed {
			d.origin.address, d.origin.meeting, d.values = address, true, slices.Clone(values)
			disputes = append(disputes, d)
		}
	}
	for i := range int32(numRegisters) {
		r := (i + rsp) % numRegisters // the stack pointer must be the one that names its symbol
		settle(dispute{origin: origin{place: r}, result: &s.registers[r]}, func(t *state) (value, bool) { return t.registers[r], true })
	}
	settle(dispute{origin: origin{place: placeMemory}, result: &s.memory}, func(t *state) (value, bool) { return t.memory, true })
	for i := range s.slots {
		x := &s.slots[i]
		for _, p := range paths {
			j, _ := p.find(x.at)
			x.size, x.aged = min(x.size, p.slots[j].size), x.aged || p.slots[j].aged
		}
		settle(dispute{origin: origin{place: placeSlot, slot: x.at}, result: &x.value}, func(t *state) (value, bool) {
			if j, ok := t.find(x.at); ok {
				return t.slots[j].value, true
			}
			return value{}, false
		})
	}
	m.name(disputes)
	for i, x := range s.slots {
		if x.size == 4 {
			s.slots[i].value = x.value.narrow(garbage)
		}
	}
	return s
}

func commonCopies(copies, others []slot) []slot {
	common := copies[:0]
	for _, x := range copies {
		if i := slices.IndexFunc(others, func(y slot) bool { return x.at == y.at && x.value.sameLow(y.value) }); i >= 0 {
			if x != others[i] {
				x.size, x.value = 4, x.value.narrow(garbage)
			}
			common = append(common, x)
		}
	}
	return common
}

// possible leaves out the paths whose stack pointer is not what the unwind information says.
// They run on from a call that in truth does not return.
func (m *machine) possible(address uint64, paths []arrival) []arrival {
	if !slices.ContainsFunc(paths, func(p arrival) bool { return p.registers[rsp] != paths[0].registers[rsp] }) {
		return paths
	}
	depth, known := m.code.Depth(address)
	right := slices.DeleteFunc(slices.Clone(paths), func(p arrival) bool {
		return p.registers[rsp].symbol == entrySP && p.registers[rsp].offset != -depth
	})
	if !known || len(right) == 0 {
		return paths
	}
	return right
}

// agree returns the value that all paths bring. A loop that left the old value alone is expected to leave a new one alone too.
func agree(paths []arrival, values []value, old *value) (common value, ok bool) {
	for i, v := range values {
		switch {
		case paths[i].loops && old != nil && v == *old:
		case !ok:
			common, ok = v, true
		case !v.sameLow(common):
			return common, false
		case v != common:
			common = common.narrow(garbage)
		}
	}
	if !ok {
		return *old, true
	}
	return common, true
}

// name gives new symbols to disputed places. Those that are equal on each path share one.
func (m *machine) name(disputes []dispute) {
	partial := func(v value) bool { return v.upper != whole }
	var named []dispute
	for _, wholeOnes := range []bool{true, false} {
		for _, d := range disputes {
			if slices.ContainsFunc(d.values, partial) == wholeOnes {
				continue
			}
			exact := slices.IndexFunc(named, func(n dispute) bool { return slices.Equal(n.values, d.values) })
			low := slices.IndexFunc(named, func(n dispute) bool { return slices.EqualFunc(n.values, d.values, value.sameLow) })
			switch {
			case exact >= 0 && !slices.ContainsFunc(d.values, func(v value) bool { return v.upper == garbage }):
				*d.result = *named[exact].result
			case low >= 0 && !wholeOnes:
				*d.result = named[low].result.narrow(commonUpper(d.values))
			default:
				*d.result = m.define(d.origin, definition{})
				named = append(named, d)
			}
		}
	}
}

func commonUpper(values []value) upper {
	for _, u := range []upper{zeros, signs} {
		if !slices.ContainsFunc(values, func(v value) bool { return v.narrow(u) != v }) {
			return u
		}
	}
	return garbage
}
