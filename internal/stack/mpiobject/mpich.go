package mpiobject

import "github.com/jobcrash/jobcrash/archive"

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

	worldHandle = builtin | commKind
	selfHandle  = worldHandle + 1
)

// mpich reads MPICH and its descendants, such as MVAPICH and Intel MPI.
type mpich struct{}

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

func (*mpich) communicator(uint64) *communicator { return nil }

func (*mpich) request(handle uint64) (transfer, State) {
	if handle == requestKind {
		return transfer{}, Finished
	}
	return transfer{}, Unreadable
}
