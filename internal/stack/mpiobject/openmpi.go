package mpiobject

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// openMPI reads Open MPI, whose handles are pointers.
type openMPI struct {
	library  symbols.Loaded
	programs []symbols.Loaded
}

func newOpenMPI(space *symbols.Space, library symbols.Loaded, _ *procstate.Snapshot) *openMPI {
	o := &openMPI{library: library}
	for _, m := range space.Modules() {
		if m != library && isProgram(m) {
			o.programs = append(o.programs, m)
		}
	}
	return o
}

// address returns where a variable of the library is, or 0. The loader moves those that the program names into it.
func (o *openMPI) address(name string) uint64 {
	for _, m := range o.programs {
		if m.Mentions(name) {
			if address, _, ok := m.Symbol(name); ok {
				return address + m.Bias
			}
		}
	}
	if address, _, ok := o.library.Symbol(name); ok {
		return address + o.library.Bias
	}
	return 0
}

func isPointer(value uint64) bool { return value >= 1<<16 && value < 1<<56 && value%8 == 0 }

func (o *openMPI) predefined(handle uint64) (name string, ok bool) {
	switch {
	case !isPointer(handle) || handle == o.address("ompi_mpi_comm_null"):
		return "", false
	case handle == o.address("ompi_mpi_comm_world"):
		return archive.CommWorld, true
	case handle == o.address("ompi_mpi_comm_self"):
		return archive.CommSelf, true
	}
	return "", true
}

func (o *openMPI) datatype(handle uint64) (name string, ok bool) {
	if !isPointer(handle) {
		return "", false
	}
	for _, d := range datatypes {
		if d.openMPI != "" && handle == o.address("ompi_mpi_"+d.openMPI) {
			return d.name, true
		}
	}
	return "", true
}

func (o *openMPI) fromFortran(kind Kind, handle int32) (uint64, bool) {
	var address uint64
	switch {
	case kind == Comm && handle == 0:
		address = o.address("ompi_mpi_comm_world")
	case kind == Comm && handle == 1:
		address = o.address("ompi_mpi_comm_self")
	case kind == Request && handle == 0:
		address = o.address("ompi_request_null")
	case kind == Type:
		for _, d := range datatypes {
			if d.openMPI != "" && d.fortran == handle {
				address = o.address("ompi_mpi_" + d.openMPI)
			}
		}
	}
	return address, address != 0
}

func (*openMPI) communicator(uint64) *communicator { return nil }

func (o *openMPI) request(handle uint64) (transfer, State) {
	if handle != 0 && handle == o.address("ompi_request_null") {
		return transfer{}, Finished
	}
	return transfer{}, Unreadable
}
