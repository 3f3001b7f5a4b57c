package mpiobject

import (
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// openMPI reads Open MPI, whose handles are pointers.
type openMPI struct {
	*memory
	space    *symbols.Space
	library  symbols.Loaded
	programs []symbols.Loaded

	commLayout    func() *openMPICommLayout // nil if it was not found
	communicators map[uint64]*communicator
	addresses     map[string]uint64
}

func newOpenMPI(space *symbols.Space, library symbols.Loaded, memory *memory) *openMPI {
	o := &openMPI{
		memory: memory, space: space, library: library, communicators: map[uint64]*communicator{}, addresses: map[string]uint64{},
	}
	o.commLayout = sync.OnceValue(o.findCommLayout)
	for _, m := range space.Modules() {
		if m != library && isProgram(m) {
			o.programs = append(o.programs, m)
		}
	}
	return o
}

// address returns where a variable of the library is, or 0. The loader moves those that the program names into it.
func (o *openMPI) address(name string) uint64 {
	address, known := o.addresses[name]
	if !known {
		address = o.findAddress(name)
		o.addresses[name] = address
	}
	return address
}

func (o *openMPI) findAddress(name string) uint64 {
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

// An object begins with its class, which has its name, its parent and, further on, the size of its objects.
const (
	classParent = 8
	classSize   = 56
)

// isA reports whether an object is of a class, or of one that derives from it.
func (o *openMPI) isA(object uint64, class string) bool {
	const maxDepth = 8
	wanted := o.address(class + "_class")
	for depth, c := 0, o.word(object); depth < maxDepth && isPointer(c); depth, c = depth+1, o.word(c+classParent) {
		if c == wanted {
			return true
		}
	}
	return false
}

func (o *openMPI) predefined(handle uint64) (name string, ok bool) {
	switch {
	case !isPointer(handle) || handle == o.address("ompi_mpi_comm_null"):
		return "", false
	case handle == o.address("ompi_mpi_comm_world"):
		return archive.CommWorld, true
	case handle == o.address("ompi_mpi_comm_self"):
		return archive.CommSelf, true
	}
	// All communicators begin alike, with their class.
	start, model := o.read(handle, 8), o.read(o.address("ompi_mpi_comm_world"), 8)
	return "", start == nil || model == nil || start.word(0) == model.word(0)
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
	if address == 0 {
		address = o.lookUp(kind, handle)
	}
	return address, address != 0
}

// fortranTables has, for each kind, the table of objects by Fortran handle, its first object, and their class.
var fortranTables = map[Kind]struct{ table, first, class string }{
	Comm:    {"ompi_comm_f_to_c_table", "ompi_mpi_comm_world", "ompi_communicator_t"},
	Type:    {"ompi_datatype_f_to_c_table", "ompi_mpi_datatype_null", "ompi_datatype_t"},
	Request: {"ompi_request_f_to_c_table", "ompi_request_null", "ompi_request_t"},
}

func (o *openMPI) lookUp(kind Kind, handle int32) uint64 {
	t := fortranTables[kind]
	if object := o.element(t.table, t.first, int(handle)); o.isA(object, t.class) {
		return object
	}
	return 0
}

// element returns a pointer from an opal_pointer_array_t whose first pointer is known, or 0.
func (o *openMPI) element(table, first string, index int) uint64 {
	const sizeFromEnd, elementsFromEnd = 32, 8
	_, size, _ := o.library.Symbol(table)
	array := o.read(o.address(table), int(min(size, pageSize)))
	elements := array.word(len(array) - elementsFromEnd)
	if index < 0 || index >= array.int(len(array)-sizeFromEnd) || o.word(elements) != o.address(first) {
		return 0
	}
	return o.word(elements + 8*uint64(index))
}
