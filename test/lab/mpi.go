package lab

import (
	"fmt"
	"strings"
)

// MPI is one MPI build: how to compile for it and how to launch it.
type MPI struct {
	Name            string
	C, CXX, Fortran string   // compiler wrappers
	CompileEnv      []string // for wrappers that must be told which compiler to wrap
	CompileFlags    []string // such as the rpath of a build outside /usr
	StaticFlags     []string // link the MPI library statically, if the build has one for that
	Python          string   // an interpreter whose mpi4py uses this build, if any
	Mpiexec         string
	SrunType        string   // the argument of srun --mpi
	Env             []string // keeps it on loopback, and quick with more ranks than CPUs
}

// hwloc's search for devices is slow, and its plugins load 35 MB of libraries.
const (
	noDevices = "HWLOC_COMPONENTS=-gl,-opencl,-pci,-linuxio"
	noPlugins = "HWLOC_PLUGINS_PATH=/nonexistent"
)

// Debian's builds.
var (
	MPICH = MPI{
		Name: "mpich", C: "mpicc.mpich", CXX: "mpicxx.mpich", Fortran: "mpif90.mpich",
		Mpiexec: "mpiexec.mpich", SrunType: "pmi2",
		// Debian has no static UCX, and the wrapper adds the shared libmpich.
		StaticFlags: []string{"-l:libmpich.a", "-lhwloc", "-lucp", "-lucs", "-lm", "-Wl,--as-needed"},
		Env:         []string{"UCX_TLS=self,tcp", "UCX_NET_DEVICES=lo", noDevices, noPlugins},
	}
	OpenMPI = MPI{
		Name: "openmpi", C: "mpicc.openmpi", CXX: "mpicxx.openmpi", Fortran: "mpif90.openmpi",
		Mpiexec: "mpiexec.openmpi", SrunType: "pmix", Python: "/usr/bin/python3",
		Env: []string{
			"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo",
			"OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_hwloc_base_binding_policy=none",
			noDevices, noPlugins,
		},
	}
)

// MPIs are the builds that tests run on.
var MPIs = []MPI{MPICH, OpenMPI}

// Launcher is one way to start an MPI's ranks.
type Launcher struct {
	Name string // such as mpich-srun
	MPI  MPI
	// Command is shell text that, followed by a program, starts a rank for each
	// task of the job.
	Command string
}

// UnderMpiexec starts ranks with the MPI's own launcher.
func (m MPI) UnderMpiexec() Launcher { return m.launcher("mpiexec", m.Mpiexec) }

// UnderSrun starts ranks as Slurm tasks.
func (m MPI) UnderSrun() Launcher { return m.launcher("srun", "srun --mpi="+m.SrunType) }

func (m MPI) launcher(name, command string) Launcher {
	return Launcher{m.Name + "-" + name, m, fmt.Sprintf("%s %s", strings.Join(m.Env, " "), command)}
}

// Finishing returns the launcher for a program that must get through MPI_Finalize.
// Over TCP, Debian's MPICH hangs there about once in ten runs, when one rank
// waits for an answer from another that has moved on to the PMI barrier.
func (l Launcher) Finishing() Launcher {
	if l.MPI.Name == MPICH.Name {
		l.Command = strings.Replace(l.Command, "UCX_TLS=self,tcp", "UCX_TLS=self,sysv", 1)
	}
	return l
}

// Launchers returns every MPI under its mpiexec and under srun.
func Launchers() []Launcher {
	var all []Launcher
	for _, m := range MPIs {
		all = append(all, m.UnderMpiexec(), m.UnderSrun())
	}
	return all
}
