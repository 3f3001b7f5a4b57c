package mpicall

import (
	"debug/elf"
	"path"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/mpicall/dataflow"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/internal/stack/symbols/cfi"
)

// module is a symbols.Module as dataflow.Code, with the answers that ranks share.
type module struct {
	*symbols.Module
	runtime  bool // an MPI library, or one beneath it
	bindings map[uint64]mpi.Binding
	calls    map[uint64]dataflow.Target // by return address
	imports  map[uint64]string
	returns  map[dataflow.Target]dataflow.Return
	thunks   map[uint64]uint64
}

const maxRemembered = 1 << 12

func remember[K comparable, V any](known *map[K]V, key K, find func(K) V) V {
	v, ok := (*known)[key]
	if !ok {
		if v = find(key); *known == nil || len(*known) >= maxRemembered {
			*known = map[K]V{}
		}
		(*known)[key] = v
	}
	return v
}

func (r *Reader) module(m *symbols.Module) *module {
	return remember(&r.modules, m, func(m *symbols.Module) *module {
		return &module{Module: m, runtime: mpi.IsRuntimeLibrary(path.Base(m.Path))}
	})
}

func (m *module) imported(slot uint64) string { return remember(&m.imports, slot, m.Import) }

// bindingAt tells which MPI call the function around an address is. Programs have
// routines of their own with names such as mpi_send, so those count only in a library.
func (m *module) bindingAt(address uint64) mpi.Binding {
	return remember(&m.bindings, address, func(address uint64) (found mpi.Binding) {
		for _, name := range m.FunctionNames(address) {
			name, _, clone := strings.Cut(name, ".")
			b := mpi.BindingOf(name)
			if b.Public = b.Public && !clone; b.Call == "" || !m.runtime && (b.Fortran || strings.HasPrefix(name, "internal_") && !m.Mentions("MPIR_Process")) {
				continue
			}
			if found.Call != "" && (found.Call != b.Call || found.Fortran != b.Fortran) {
				return mpi.Binding{} // the linker has folded several functions into one
			}
			if !found.Public || b.Public && !b.Large {
				found = b
			}
		}
		return found
	})
}

func (m *module) startsFunction(address uint64) bool {
	start, _, ok := m.Range(address)
	return ok && start == address
}

// isSystem reports whether the module is one in which the threads of libraries idle.
func (m *module) isSystem() bool {
	return m.runtime || slices.ContainsFunc([]string{"libc.so", "libc-", "libpthread", "libgomp", "libomp", "libiomp", "libstdc++"}, func(prefix string) bool {
		return strings.HasPrefix(path.Base(m.Path), prefix)
	})
}

func (m *module) isProgram() bool {
	return slices.ContainsFunc(m.Programs(), func(p elf.ProgHeader) bool { return p.Type == elf.PT_INTERP })
}

func (m *module) Range(address uint64) (start, end uint64, ok bool) {
	if row := m.CallFrame(address); row != nil {
		return row.Start, row.End, true
	}
	return 0, 0, false
}

func (m *module) Depth(address uint64) (int64, bool) {
	if row := m.CallFrame(address); row != nil && row.CFA.Kind == cfi.IsRegister && row.CFA.From == procstate.AMD64.SP() {
		return row.CFA.Offset - 8, true
	}
	return 0, false
}

func (m *module) Read(address uint64, n int) []byte { return m.ReadData(address, n) }

func (m *module) Fixed(address uint64) bool { return m.readOnly(address) || m.imported(address) != "" }

func (m *module) readOnly(address uint64) bool {
	return slices.ContainsFunc(m.Programs(), func(p elf.ProgHeader) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_W == 0 && address-p.Vaddr < p.Filesz
	})
}

// A function that is missing from neverReturn only adds a path that does not exist, which makes less certain.
var (
	neverReturn = []string{
		"abort", "exit", "_exit", "__stack_chk_fail", "__assert_fail", "longjmp", "__longjmp_chk", "siglongjmp", "pthread_exit",
		"_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__cxa_bad_cast", "__cxa_throw_bad_array_new_length", "_ZSt9terminatev",
		"_gfortran_runtime_error", "_gfortran_runtime_error_at", "_gfortran_os_error", "_gfortran_os_error_at",
		"_gfortran_stop_string", "_gfortran_stop_numeric", "_gfortran_error_stop_string", "_gfortran_error_stop_numeric",
	}
	returnAbruptly = []string{"setjmp", "_setjmp", "__sigsetjmp", "sigsetjmp", "getcontext", "vfork", "__cxa_begin_catch"}
)

func (m *module) Returns(target dataflow.Target) dataflow.Return {
	return remember(&m.returns, target, func(target dataflow.Target) dataflow.Return {
		names := []string{m.imported(dataflow.ThroughStub(m, target).Slot)}
		if names[0] == "" && target.Address != 0 && !m.runtime {
			names = m.FunctionNames(target.Address)
		}
		for _, name := range names {
			switch {
			case slices.Contains(neverReturn, name), strings.HasPrefix(name, "_ZSt") && strings.Contains(name, "__throw_"):
				return dataflow.Never
			case slices.Contains(returnAbruptly, name):
				return dataflow.Abruptly
			}
		}
		return dataflow.Normally
	})
}
