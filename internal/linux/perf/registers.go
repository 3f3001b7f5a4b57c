package perf

import (
	"encoding/binary"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
)

// Register returns the register that DWARF numbers n, or 0.
func (r *Record) Register(n int) uint64 {
	i := slices.Index(dwarfNumbers[:], n)
	if i < 0 || r.Registers == nil {
		return 0
	}
	return binary.LittleEndian.Uint64(r.Registers[8*i:])
}

// AppendRegisters appends all of snapshot's registers in order, 8 bytes each.
func (r *Record) AppendRegisters(to []byte) []byte {
	for n := range procstate.NumRegisters {
		to = binary.LittleEndian.AppendUint64(to, r.Register(n))
	}
	return to
}

// ExitCode is the argument of an Exit, as a parent would see it.
func (r *Record) ExitCode() int { return int(r.Register(firstArgument) & 0xff) }

// SetsDumpable reports whether a Prctl is PR_SET_DUMPABLE, and to what.
func (r *Record) SetsDumpable() (dumpable, sets bool) {
	const setDumpable = 4
	value := r.Register(secondArgument)
	return value == 1, uint32(r.Register(firstArgument)) == setDumpable && value <= 1
}
