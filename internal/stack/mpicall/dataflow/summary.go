package dataflow

import (
	"golang.org/x/arch/x86/x86asm"
)

// Summary is what holds whenever a function is about to run one instruction, or one of several.
type Summary struct {
	registers [numRegisters]value
	// No other code changes the private slots. A pointer may reach the exposed ones.
	private, exposed []slot
	// copies of arguments lie outside the stack. spills are exposed slots that were given an argument and look
	// like the compiler's own: the function reads them back, and never takes their address.
	copies, spills []slot
	arguments      [Arguments]*value // if the instruction is a call or a tail call
	memory         value
	definitions    map[symbol]definition
}

// hopefulPasses is when meet stops expecting anything of loops, which in rare cases never settles.
const (
	hopefulPasses = 16
	maxPasses     = 48
)

// At summarises the paths to the instructions at these addresses.
func (f *Function) At(addresses ...uint64) (*Summary, error) {
	var goals []int
	for _, address := range addresses {
		i, ok := f.covering(address)
		if !ok {
			return nil, ErrNoFunction
		}
		goals = append(goals, i)
	}
	blocks, last := f.blocksTo(goals)
	m := newMachine(f.code)
	if len(blocks) > maxBlocks || !f.run(m, blocks) {
		return nil, ErrTooLarge
	}
	var paths []arrival
	for _, b := range last {
		if b.in != nil {
			paths = append(paths, arrival{state: b.in})
		}
	}
	if len(paths) == 0 {
		return nil, ErrNoFunction
	}
	m.state = m.meet(0, paths, nil)
	if in := &f.instructions[goals[0]]; in.isString() || in.op == x86asm.SYSCALL {
		m.execute(in) // a thread that is found there may be halfway through
	}
	return m.summary(f.slotUses(m), f.instructions[goals[0]].jumps()), nil
}

// run repeats the blocks until nothing changes.
func (f *Function) run(m *machine, blocks []*block) bool {
	for pass, steps := 0, 0; pass < maxPasses; pass++ {
		changed := false
		for _, b := range blocks {
			if !b.stale {
				continue
			}
			if steps += b.end - b.first + len(b.from)*numRegisters; steps > maxSteps {
				return false
			}
			before := b.in
			if pass >= hopefulPasses {
				before = nil
			}
			in := m.meet(f.instructions[b.first].address, f.arrivals(m, b), before)
			if b.stale = !in.equal(b.in); !b.stale {
				continue
			}
			b.in, m.state, m.flags, changed = in, in.clone(), flags{}, true
			for i := b.first; i < b.end; i++ {
				m.execute(&f.instructions[i])
			}
			b.out, b.stale = m.state, false
			for _, to := range b.to {
				to.stale = true
			}
			// What was expected of a loop must be checked against its next result.
			for _, from := range b.from {
				b.stale = b.stale || from.order >= b.order
			}
		}
		if !changed {
			return true
		}
	}
	return false
}

func (f *Function) arrivals(m *machine, b *block) (paths []arrival) {
	if b.entry {
		paths = append(paths, arrival{state: entryState()})
	}
	if b.stray {
		// The address of its own is one at which no instruction can lie.
		address := f.instructions[b.first].address
		m.state, m.in = entryState(), &instruction{address: ^address}
		m.clobber(rsp, rbp)
		if depth, ok := f.code.Depth(address); ok {
			m.registers[rsp] = value{symbol: entrySP, offset: -depth}
		}
		m.forgetAll()
		paths = append(paths, arrival{state: m.state})
	}
	for _, from := range b.from {
		if from.out != nil {
			paths = append(paths, arrival{from.out, from.order >= b.order})
		}
	}
	return paths
}

func (m *machine) summary(uses slotUses, tailCall bool) *Summary {
	s := &Summary{registers: m.registers, memory: m.memory, definitions: map[symbol]definition{}}
	for n, r := range argumentRegisters {
		s.arguments[n] = &s.registers[r]
	}
	first := m.registers[rsp]
	if tailCall {
		first.offset += 8
	}
	for _, x := range m.slots {
		above := x.at.offset - first.offset
		onTop := x.at.symbol == first.symbol && above >= 0
		switch {
		case m.isExposed(x.at, x.size):
			s.exposed = append(s.exposed, x)
			continue
		case uses.isVariable(x.at):
			s.private = append(s.private, x)
		case x.aged:
			continue
		}
		if onTop && above%8 == 0 && above < 8*stackArguments {
			s.arguments[len(argumentRegisters)+int(above/8)] = &x.value
		}
	}
	for _, x := range m.copies {
		switch {
		case !m.inStack(x.at):
			s.copies = append(s.copies, x)
		case m.isExposed(x.at, x.size) && (uses.read[x.at] || uses.likelyRead[x.at]) && !uses.taken[x.at]:
			s.spills = append(s.spills, x)
		}
	}
	for _, v := range m.registers {
		m.keep(s, v, 0)
	}
	for _, x := range m.slots {
		m.keep(s, x.value, 0)
	}
	return s
}

const maxDefinitionDepth = 16

// keep copies the definitions that a value depends on.
func (m *machine) keep(s *Summary, v value, depth int) {
	if d := m.definitions[v.symbol]; d.op != opaque && depth < maxDefinitionDepth && s.definitions[v.symbol] != d {
		s.definitions[v.symbol] = d
		m.keep(s, d.a, depth+1)
		m.keep(s, d.b, depth+1)
	}
}
