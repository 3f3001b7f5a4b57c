package mpi

import "strings"

// Build is what an MPI library says of itself. Only Vendor is always known.
type Build struct {
	Vendor    string // such as "MPICH" or "Open MPI"
	Version   string
	Device    string // such as "ch4:ucx"; Open MPI chooses its transports at run time
	Configure string // Open MPI keeps this in ompi_info, not in the library
	Compilers string // such as "CC=gcc -O2; FC=gfortran -O2", and likewise
}

// ReadBuild describes the MPI library that m is, or that is linked into it
// statically. It reports false, after looking up two symbols, for any other
// module, language bindings and profiling layers among them.
func ReadBuild(m Module) (Build, bool) {
	// A program that reads a version variable has a copy of it, and a profiling
	// layer defines MPI_Init, but only the library has the real entry points.
	if !defines(m, "PMPI_Init") && !defines(m, "PMPI_Init_thread") {
		return Build{}, false
	}
	text := constantsOf(m)
	for _, v := range vendors {
		if build, ok := v.read(m, text); ok {
			build.Vendor = v.name
			return build, true
		}
	}
	return Build{}, false
}

// mpichBuild reads the variables that every descendant of MPICH has. Stripping
// removes them from a library that does not export them.
func mpichBuild(m Module) Build {
	fact := func(name string) string {
		if value := variable(m, "MPII_Version_"+name); value != "" {
			return value
		}
		return variable(m, "MPIR_Version_"+name) // before 3.3
	}
	var compilers []string
	for _, name := range []string{"CC", "CXX", "FC"} {
		if command := fact(name); command != "" {
			compilers = append(compilers, name+"="+command)
		}
	}
	return Build{Version: fact("string"), Device: fact("device"), Configure: fact("configure"), Compilers: strings.Join(compilers, "; ")}
}

// LauncherVersion returns the version that a launcher's module states, or "".
// That is the executable for Hydra and for Open MPI 5's mpirun. orterun, prterun
// and srun have theirs in a library (libopen-rte, libprrte, libslurmfull), so
// ask about each module of the process. It may read all constants of any module.
func LauncherVersion(m Module) string {
	text := constantsOf(m)
	for _, read := range launcherVersions {
		if version := read(m, text); version != "" {
			return version
		}
	}
	return ""
}
