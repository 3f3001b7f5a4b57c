package mpi

import (
	"cmp"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
)

// The forms of a version, as a whole string or after a banner.
var (
	release      = lazy.Regexp(`^\d{1,2}\.\d{1,2}(\.\d+)*((a|b|rc)\d+)?$`)
	intelRelease = lazy.Regexp(`^20\d\d(\.\d+){1,2}$|^20\d\d Update \d+$`)
	slurmRelease = lazy.Regexp(`^\d\d\.(0\d|1[0-2])\.\d+(-\w+)?$`)
	crayRelease  = lazy.Regexp(`^\d+(\.\d+)+`)
)

// vendors is in order: those derived from MPICH have its variables too. Neither
// a file's name nor its SONAME tells the vendor.
var vendors = []struct {
	name string
	read func(Module, constants) (Build, bool)
}{
	{"Open MPI", func(m Module, text constants) (Build, bool) {
		version := variable(m, "ompi_version_string")
		return Build{Version: version}, version != "" || text.has("Open MPI v%d")
	}},
	{"Intel MPI", func(m Module, text constants) (Build, bool) {
		const banner = "Intel(R) MPI Library %s"
		if !text.has(banner) && !text.has("Intel(R) MPI Library, Version") {
			return Build{}, false
		}
		b := mpichBuild(m) // whose version is that of the MPICH it began from
		b.Version = cmp.Or(variable(m, "I_MPI_Library_version"), text.near(banner, intelRelease()))
		return b, true
	}},
	// Untested on the real library: this follows the published output of its
	// MPI_Get_library_version, "CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)".
	{"Cray MPICH", func(m Module, text constants) (Build, bool) {
		rest, ok := text.after("CRAY MPICH version ")
		if !ok {
			return Build{}, false
		}
		b := mpichBuild(m)
		b.Version = crayRelease().FindString(rest)
		return b, true
	}},
	{"MVAPICH", func(m Module, text constants) (Build, bool) {
		return mpichBuild(m), text.has("MVAPICH Version") || text.has("MVAPICH2 Version")
	}},
	{"MPICH", func(m Module, text constants) (Build, bool) {
		b := mpichBuild(m)
		// A static link keeps neither the variables nor the banner unless the
		// program asks for the version, and then any descendant passes for MPICH.
		return b, b.Version != "" || text.has("MPICH Version:") || defines(m, "MPIR_Process")
	}},
}

// launcherVersions is in order: Intel's mpiexec is a Hydra too.
var launcherVersions = []func(Module, constants) string{
	func(m Module, _ constants) string { return variable(m, "orte_version_string") },
	func(m Module, _ constants) string { return variable(m, "prte_version_string") },
	func(m Module, text constants) string {
		if !defines(m, "slurm_api_version") {
			return ""
		}
		return text.first(slurmRelease())
	},
	func(_ Module, text constants) string {
		return text.near("Intel(R) MPI Library for Linux* OS, Version %s", intelRelease())
	},
	func(_ Module, text constants) string { return text.near("HYDRA build details:", release()) },
	func(_ Module, text constants) string { return text.near("OMPI_VERSION\x00OMPI_TOOL_NAME", release()) },
}
