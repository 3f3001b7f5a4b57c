//go:build conda

package mpi_test

import (
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/test/lab"
)

func prefix(t *testing.T, m lab.MPI) string {
	t.Helper()
	dir, err := lab.CondaPrefix(m)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestCondaMPICHFamily(t *testing.T) {
	for vendor, m := range map[string]lab.MPI{"MPICH": lab.MPICH5, "MVAPICH": lab.MVAPICH} {
		dir := prefix(t, m)
		wantBuild(t, dir+"/lib/libmpi.so", mpichSays(t, vendor, dir+"/bin/mpichversion"))
		wantBuild(t, dir+"/lib/libmpifort.so", mpi.Build{})
		wantBuild(t, dir+"/lib/libmpicxx.so", mpi.Build{})
		wantLauncher(t, dir+"/bin/mpiexec.hydra", says(t, "Version:", dir+"/bin/mpiexec.hydra", "--version"))

		// As a site may install it, without the symbols of the version variables.
		stripped := compile(t, "strip", dir+"/lib/libmpi.so")
		wantBuild(t, stripped, mpi.Build{Vendor: vendor})
	}
}

func TestCondaOpenMPI(t *testing.T) {
	dir := prefix(t, lab.OpenMPI5)
	version := says(t, "Version:", "cat", dir+"/lib/pkgconfig/ompi.pc")
	wantBuild(t, dir+"/lib/libmpi.so", mpi.Build{Vendor: "Open MPI", Version: version})
	wantBuild(t, dir+"/lib/libmpi_mpifh.so", mpi.Build{})
	wantLauncher(t, dir+"/bin/mpirun", version)
	if got := mpi.LauncherVersion(open(t, dir+"/lib/libprrte.so")); !strings.HasPrefix(got, "3.") {
		t.Errorf("PRRTE is version %q", got)
	}
}

func TestCondaIntelMPI(t *testing.T) {
	dir := prefix(t, lab.IntelMPI)
	version, _, _ := strings.Cut(says(t, "Version ", dir+"/bin/mpiexec.hydra", "--version"), " ")
	wantLauncher(t, dir+"/bin/mpiexec.hydra", version)
	wantBuild(t, dir+"/lib/libmpifort.so", mpi.Build{})
	for _, path := range []string{dir + "/lib/libmpi.so", compile(t, "strip", dir+"/lib/libmpi.so")} {
		b, _ := mpi.ReadBuild(open(t, path))
		if b.Vendor != "Intel MPI" || b.Version != version || b.Device != "ch4:ofi" ||
			!strings.Contains(b.Configure, "--with-device") || !strings.HasPrefix(b.Compilers, "CC=ic") {
			t.Errorf("%s is %+v", path, b)
		}
	}
}
