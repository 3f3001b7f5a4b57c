package mpiobject

import (
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// An MPICH handle has two bits that say where the object is, four for its kind, and an index.
const (
	placeMask = 3 << 30
	builtin   = 1 << 30
	direct    = 2 << 30
	indirect  = 3 << 30

	kindMask    = 15 << 26
	commKind    = 1 << 26
	typeKind    = 3 << 26
	requestKind = 11 << 26

	indexMask = 1<<26 - 1
	// The index of an indirect object is a block and a place in it.
	blockShift = 12

	worldHandle = builtin | commKind
	selfHandle  = worldHandle + 1
)

const mpichProcNull, mpichAnySource = -1, -2

// mpich reads MPICH and its descendants, such as MVAPICH and Intel MPI.
type mpich struct {
	*memory
	space   *symbols.Space
	library symbols.Loaded
	code    *code

	// Each of these is looked for when it is first needed, and is nil if it was not found.
	commPool, requestPool func() *pool
	commLayout            func() *mpichCommLayout
	addresses             func() *addressTable
	fabric                func() *tcpProvider

	communicators map[uint64]*communicator
	byContext     map[uint64]*communicator
}

func newMPICH(space *symbols.Space, library symbols.Loaded, code *code, memory *memory) *mpich {
	m := &mpich{
		memory: memory, space: space, library: library, code: code,
		communicators: map[uint64]*communicator{}, byContext: map[uint64]*communicator{},
	}
	m.commPool = sync.OnceValue(func() *pool { return m.findPool(commKind, "MPIR_Comm_mem", "PMPI_Comm_rank") })
	m.requestPool = sync.OnceValue(func() *pool { return m.findPool(requestKind, "MPIR_Request_mem", "PMPI_Wait", "PMPI_Waitall") })
	m.commLayout = sync.OnceValue(m.findCommLayout)
	m.addresses = sync.OnceValue(m.findAddresses)
	m.fabric = sync.OnceValue(m.findTCPProvider)
	return m
}

func (m *mpich) isIntel() bool { return defines(m.library, "I_MPI_Check_image_status") }

// allocated reports whether a handle is that of an object of one kind which the program made.
func allocated(handle, kind uint64) bool {
	const maxDirect = 1 << 12 // the static pools of communicators and datatypes are small
	return handle&kindMask == kind && (handle&placeMask == indirect || handle&placeMask == direct && handle&indexMask < maxDirect)
}

func (*mpich) predefined(handle uint64) (name string, ok bool) {
	switch handle {
	case worldHandle:
		return archive.CommWorld, true
	case selfHandle:
		return archive.CommSelf, true
	}
	return "", allocated(handle, commKind)
}

func (*mpich) datatype(handle uint64) (name string, ok bool) {
	for _, d := range datatypes {
		if handle != 0 && handle == uint64(d.mpich) {
			return d.name, true
		}
	}
	// The low bytes of a predefined type are its size and its number. Vendors add types.
	return "", allocated(handle, typeKind) || handle&^0x3f7f == builtin|typeKind
}

func (*mpich) fromFortran(_ Kind, handle int32) (uint64, bool) { return uint64(uint32(handle)), true }
