package mpiobject

import (
	"debug/elf"
	"errors"
	"slices"

	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// Cache remembers what the files of MPI libraries say, and nothing of any process's memory.
// Its zero value is ready for use by one goroutine.
type Cache struct{ code map[*symbols.Module]*code }

// Open finds the MPI library of a process. It reads no memory. Its error is worded for a gap.
func (c *Cache) Open(space *symbols.Space, s *procstate.Snapshot) (*Library, error) {
	var found []*Library
	memory := &memory{source: s.Memory, pages: map[uint64][]byte{}}
	for _, m := range space.Modules() {
		switch {
		case defines(m, "ompi_mpi_communicators") && defines(m, "ompi_mpi_init"):
			found = append(found, &Library{family: newOpenMPI(space, m, memory), handleSize: 8, anySource: -1, procNull: -2})
		// MPICH's library for the standard ABI has other handles, and lacks MPIR_Dup_fn. A static link may lack it too.
		case defines(m, "MPIR_Err_create_code") && (isProgram(m) || defines(m, "MPIR_Dup_fn")):
			found = append(found, &Library{family: newMPICH(space, m, c.codeOf(m.Module), memory), handleSize: 4, anySource: mpichAnySource, procNull: mpichProcNull})
		}
	}
	switch len(found) {
	case 0:
		return nil, errors.New("the MPI library has the handles of neither MPICH nor Open MPI")
	case 1:
		found[0].memory = memory
		return found[0], nil
	}
	return nil, errors.New("the process has loaded several MPI libraries")
}

// defines searches a library's dynamic symbols first, since they are few. A program need not export what it holds.
func defines(m symbols.Loaded, name string) bool {
	if !isProgram(m) && !m.Mentions(name) {
		return false
	}
	_, _, ok := m.Symbol(name)
	return ok
}

// isProgram reports whether a module can be run, as the C library also can.
func isProgram(m symbols.Loaded) bool {
	has := func(kind elf.ProgType) bool {
		return slices.ContainsFunc(m.Programs(), func(p elf.ProgHeader) bool { return p.Type == kind })
	}
	return has(elf.PT_INTERP) || len(m.Programs()) > 0 && !has(elf.PT_DYNAMIC)
}
