package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/test/lab/vm"
)

// condaRoot is where the lab sees the prefixes that conda.sh installs. The tool
// cache itself is often in a home that the lab's users cannot enter.
const condaRoot = root + "/mpi"

// loopbackBridge has a loopback address and no ports. Open MPI 5's prted passes
// over an interface that is flagged as loopback, even when told to use it.
const loopbackBridge = "lobridge"

// The builds from conda-forge. A test calls Cluster.Provide before it uses one.
var (
	// Over UCX on loopback, this build's ranks misread each other's addresses.
	MVAPICH = condaBuild("mvapich", "MPICH", "pmi2", "", append(slices.Clone(MPICH.Env),
		"MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo"))
	MPICH5   = condaBuild("mpich5", "MPICH", "pmi2", "python", MPICH.Env)
	OpenMPI5 = condaBuild("openmpi5", "OMPI", "pmix", "python", []string{
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_mpi_yield_when_idle=1",
		"PMIX_MCA_psec=native",                           // it lacks the MUNGE plugin that Debian's PMIx offers
		"LD_LIBRARY_PATH=" + condaRoot + "/openmpi5/lib", // prted would set it on all nodes but the first, a real skew
		"PRTE_MCA_prte_if_include=" + loopbackBridge, "PRTE_MCA_hwloc_default_binding_policy=none", noDevices,
	})

	// IntelMPI comes without headers or wrappers, and shares MPICH's ABI.
	IntelMPI = MPI{
		Name: "intel", C: "gcc", CXX: "g++", Fortran: "gfortran",
		CompileFlags: []string{
			"-I/usr/include/x86_64-linux-gnu/mpich", "-DMPICH_SKIP_MPICXX",
			"-L" + condaRoot + "/intel/lib", "-Wl,-rpath," + condaRoot + "/intel/lib", "-Wl,--as-needed", "-lmpifort", "-lmpi",
		},
		Python: condaRoot + "/intel/bin/python", Mpiexec: condaRoot + "/intel/bin/mpiexec", SrunType: "pmi2",
		Env: []string{
			"I_MPI_ROOT=" + condaRoot + "/intel", "FI_PROVIDER_PATH=" + condaRoot + "/intel/lib",
			"FI_PROVIDER=tcp", "FI_TCP_IFACE=lo", "I_MPI_HYDRA_IFACE=lo", "I_MPI_FABRICS=ofi", "I_MPI_PIN=0",
		},
	}
)

// Older builds, whose objects are laid out differently. Only the tests of those use them. MPICH40 has the ch3 device.
var (
	MPICH40 = condaBuild("mpich40", "MPICH", "pmi2", "", MPICH.Env)
	MPICH42 = condaBuild("mpich42", "MPICH", "pmi2", "", MPICH.Env)
)

// CondaMPIs are the builds that only the whole matrix runs on.
var CondaMPIs = []MPI{MVAPICH, MPICH5, OpenMPI5, IntelMPI}

// condaBuild describes a build whose wrappers would call conda's compilers,
// unless told otherwise by variables that begin with family.
func condaBuild(name, family, srunType, python string, env []string) MPI {
	prefix := condaRoot + "/" + name
	m := MPI{
		Name: name, C: prefix + "/bin/mpicc", CXX: prefix + "/bin/mpicxx", Fortran: prefix + "/bin/mpifort",
		CompileEnv:   []string{family + "_CC=gcc", family + "_CXX=g++", family + "_FC=gfortran"},
		CompileFlags: []string{"-Wl,-rpath," + prefix + "/lib"},
		Mpiexec:      prefix + "/bin/mpiexec", SrunType: srunType, Env: env,
	}
	if python != "" {
		m.Python = prefix + "/bin/" + python
	}
	return m
}

// CondaLaunchers is Launchers for CondaMPIs.
func CondaLaunchers() []Launcher {
	var all []Launcher
	for _, m := range CondaMPIs {
		all = append(all, m.UnderMpiexec(), m.UnderSrun())
	}
	return all
}

// CondaPrefix returns the folder, outside the lab, in which a build is installed.
func CondaPrefix(m MPI) (string, error) {
	tools, err := vm.ToolCache()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(tools, "mpi", m.Name)
	if _, err := os.Stat(prefix + "/installed"); err != nil {
		return "", fmt.Errorf("%s is missing, which test/lab/conda.sh installs: %w", m.Name, err)
	}
	return prefix, nil
}

var condaMounts sync.Map // the result for each build, mounted once

// Provide makes a build usable on every node. Debian's need nothing.
func (c *Cluster) Provide(m MPI) error {
	if !strings.HasPrefix(m.Mpiexec, condaRoot) {
		return nil
	}
	once, _ := condaMounts.LoadOrStore(m.Name, sync.OnceValue(func() error { return c.mountConda(m) }))
	return once.(func() error)()
}

func (c *Cluster) mountConda(m MPI) error {
	prefix, err := CondaPrefix(m)
	if err != nil {
		return err
	}
	for _, node := range append([]string{""}, Nodes...) {
		args := []string{"mount", "--bind", "--read-only", "-o", "X-mount.mkdir", prefix, condaRoot + "/" + m.Name}
		if _, err := c.succeed(Command{Node: node, Args: args}); err != nil {
			return err
		}
	}
	if m.Name == OpenMPI5.Name {
		return shell(`ip link add "$1" type bridge; ip address add 127.0.0.20/32 dev "$1"; ip link set "$1" up`, loopbackBridge)
	}
	return nil
}
