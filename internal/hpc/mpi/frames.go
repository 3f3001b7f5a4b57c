package mpi

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// runtimeLibrary matches the file names of MPI libraries and of what they stand on.
var runtimeLibrary = lazy.Regexp(`^(lib(` +
	`mpi|mpich|mpichfort|mpichcxx|mpifort(_\w+)?|mpicxx|mpi_\w+|mvapich\w*|mpl|opa|open-(pal|rte)|mca_\w+|pmi2?|pmix|pals|` +
	`uc[pstmc](_\w+)?|fabric|\w+-fi|psm2?|psm_infinipath|ibverbs|rdmacm|mlx[45]|hcoll|event(_\w+)?(-[\d.]+)?|hwloc` +
	`)|p?mca_\w+|pmix_mca_\w+)\.so`)

// IsRuntimeLibrary reports whether a file name is that of an MPI library, or of
// a transport or process manager beneath one.
func IsRuntimeLibrary(name string) bool { return runtimeLibrary().MatchString(name) }

// runtimePrefixes tell the same code by its names, where it is linked statically.
var runtimePrefixes = []string{
	"MPI_", "PMPI_", "MPIR_", "MPIR2_", "MPII_", "MPID", "MPIC_", "MPIU", "MPL_", "PMI_", "PMI2_", "PMIU_", "PMIx_",
	"ompi_", "opal_", "orte_", "mca_", "pmix_", "ucp_", "uct_", "ucs_", "ofi_",
}

// IsRuntimeFunction reports whether a function's name is one of an MPI library's.
func IsRuntimeFunction(name string) bool {
	return slices.ContainsFunc(runtimePrefixes, func(p string) bool { return strings.HasPrefix(name, p) })
}

// The calls that mark a phase, or an end.
const (
	Init     = "MPI_Init"
	Finalize = "MPI_Finalize"
	Abort    = "MPI_Abort"
)

// bodies are what a public function may jump to, leaving no frame of its own.
var bodies = map[string]string{
	"ompi_mpi_init": Init, "MPIR_Init_thread": Init, "MPII_Init_thread": Init, "MPI_Init_thread": Init,
	"ompi_mpi_finalize": Finalize, "MPII_Finalize": Finalize, "MPIR_Finalize_impl": Finalize,
}

// Binding is the way in which a function takes the arguments of an MPI call.
type Binding struct {
	Call    string // by its name in C, or empty if the function is no MPI call
	Public  bool   // it takes the standard's arguments, which a body need not
	Fortran bool   // it takes them by reference, and its handles are Fortran's
	Large   bool   // its counts have 64 bits
}

// The C names and MPICH's bodies of them, then the many spellings of the Fortran bindings.
var (
	cName       = lazy.Regexp(`^(P?MPI|internal)_([A-Z][a-z_\d]+?)(_c)?(_f|_f08)?$`)
	fortranName = lazy.Regexp(`^(?:(?:p?mpi|pmpir)_([a-z][a-z_\d]*?)(_c)?(?:_f08(?:ts)?)?(_large)?_*|ompi_([a-z_]+)_f)$`)
)

// BindingOf tells which MPI call a function is.
func BindingOf(function string) Binding {
	if call := bodies[function]; call != "" {
		return Binding{Call: call}
	}
	if !strings.Contains(function, "MPI") && !strings.Contains(function, "mpi") && !strings.HasPrefix(function, "internal_") {
		return Binding{}
	}
	if function == strings.ToUpper(function) && !strings.HasPrefix(function, "PMPIR_") {
		function = strings.ToLower(function)
	}
	var b Binding
	if m := cName().FindStringSubmatch(function); m != nil {
		b = Binding{Call: m[2], Public: m[1] != "internal", Fortran: m[4] != "", Large: m[3] != ""}
	} else if m := fortranName().FindStringSubmatch(function); m != nil {
		b = Binding{Call: m[1] + m[4], Public: true, Fortran: true, Large: m[2]+m[3] != ""}
	} else {
		return b
	}
	b.Call = "MPI_" + strings.ToUpper(b.Call[:1]) + b.Call[1:]
	b.Call = cmp.Or(bodies[b.Call], b.Call)
	return b
}

// Call returns the MPI call that a function is, by its name in C, or "". The large-count variant is the same call.
func Call(function string) string { return BindingOf(function).Call }

// aborts end the whole job from within the library, be it for MPI_Abort or for an error.
var aborts = []string{
	"ompi_mpi_abort", "ompi_rte_abort", "orte_errmgr_base_abort", "PMIx_Abort", "ompi_mpi_errors_are_fatal_comm_handler",
	"MPID_Abort", "MPIR_Abort_impl", "MPIR_Handle_fatal_error", "MPIR_Err_return_comm", "MPIR_Assert_fail",
	"MPIR_pmi_abort", "PMI_Abort", "PMI2_Abort", "MPL_exit",
}

// Aborts reports whether a function of the library is on the way to ending the job.
func Aborts(function string) bool { return slices.Contains(aborts, function) }

// IsTransport reports whether a function moves bytes between ranks. An error
// that is fatal within one is about a connection, not about the user's call.
func IsTransport(function string) bool {
	return strings.HasPrefix(function, "mca_btl_") || function == "mca_pml_ob1_error_handler" || function == "event_base_loop"
}

// serviceLibraries run a thread from MPI_Init until MPI_Finalize joins it.
var serviceLibraries = []string{"libopen-pal.so", "libpmix.so", "libucs.so"}

// RunsServiceThread reports whether a thread that starts in the library of this
// name shows that MPI_Finalize has not returned.
func RunsServiceThread(name string) bool {
	return slices.ContainsFunc(serviceLibraries, func(p string) bool { return strings.HasPrefix(name, p) })
}
