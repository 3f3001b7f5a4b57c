package mpi_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/test/lab"
)

const debian = "/usr/lib/x86_64-linux-gnu/"

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parse(data []byte) (*symbols.Module, error) {
	return symbols.NewCache(symbols.Options{DebugDirs: []string{}}).Open("module", bytes.NewReader(data), int64(len(data)))
}

func open(t *testing.T, path string) *symbols.Module {
	t.Helper()
	m, err := parse(read(t, path))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func output(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", argv, err, out)
	}
	return string(out)
}

func compile(t *testing.T, argv ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "module")
	output(t, append(argv, "-o", path)...)
	return path
}

// says returns the value that a vendor's own tool prints after a label.
func says(t *testing.T, label string, argv ...string) string {
	t.Helper()
	match := regexp.MustCompile(label + `[ \t]*(.+)`).FindStringSubmatch(output(t, argv...))
	if match == nil {
		t.Fatalf("%s does not print %q", argv, label)
	}
	return strings.Join(strings.Fields(match[1]), " ")
}

func mpichSays(t *testing.T, vendor, tool string) mpi.Build {
	t.Helper()
	return mpi.Build{
		Vendor: vendor, Version: says(t, " Version:", tool), Device: says(t, " Device:", tool), Configure: says(t, " configure:", tool),
		Compilers: "CC=" + says(t, " CC:", tool) + "; CXX=" + says(t, " CXX:", tool) + "; FC=" + says(t, " FC:", tool),
	}
}

// wantBuild takes the zero Build to mean that the module is no MPI library.
func wantBuild(t *testing.T, path string, want mpi.Build) {
	t.Helper()
	if got, ok := mpi.ReadBuild(open(t, path)); got != want || ok != (want != mpi.Build{}) {
		t.Errorf("%s: %v\n got %+v\nwant %+v", path, ok, got, want)
	}
}

func wantLauncher(t *testing.T, path, want string) {
	t.Helper()
	if got := mpi.LauncherVersion(open(t, path)); got != want {
		t.Errorf("%s is version %q, want %q", path, got, want)
	}
}

func TestBuildsAgreeWithTheirOwnTools(t *testing.T) {
	mpich := mpichSays(t, "MPICH", "mpichversion")
	wantBuild(t, debian+"libmpich.so.12", mpich)
	wantBuild(t, debian+"libmpi.so.40", mpi.Build{Vendor: "Open MPI", Version: says(t, "Open MPI v", "ompi_info", "--version")})

	static := compile(t, append([]string{lab.MPICH.C, "testdata/program.c"}, lab.MPICH.StaticFlags...)...)
	wantBuild(t, static, mpi.Build{Vendor: "MPICH"})
	static = compile(t, append([]string{lab.MPICH.C, "-DASK_VERSION", "testdata/program.c"}, lab.MPICH.StaticFlags...)...)
	wantBuild(t, static, mpich)
}

func TestOtherModulesAreNoMPI(t *testing.T) {
	for _, name := range []string{"libc.so.6", "libmpichfort.so.12", "libmpichcxx.so.12", "libmpi_mpifh.so.40", "libopen-pal.so.40"} {
		wantBuild(t, debian+name, mpi.Build{})
	}
	wantBuild(t, "/usr/bin/mpichversion", mpi.Build{})
	wantBuild(t, compile(t, lab.MPICH.C, "testdata/program.c"), mpi.Build{})
}

func TestBannerTellsADescendantOfMPICH(t *testing.T) {
	for banner, want := range map[string]mpi.Build{
		`MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)`: {Vendor: "Cray MPICH", Version: "8.1.25.17"},
		`Intel(R) MPI Library %s for Linux* OS\0" "2021.9`:               {Vendor: "Intel MPI", Version: "2021.9"},
		`MVAPICH2 Version      :\t%s`:                                    {Vendor: "MVAPICH", Version: "3.4a2"},
	} {
		want.Device = "ch4:ofi"
		for _, layout := range []string{"-Wl,-z,separate-code", "-Wl,-z,noseparate-code"} {
			wantBuild(t, compile(t, "gcc", "-shared", "-fPIC", layout, `-DBANNER="`+banner+`"`, "testdata/library.c"), want)
		}
	}
}

func TestLauncherVersion(t *testing.T) {
	slurm, err := filepath.Glob(debian + "slurm*/libslurmfull.so")
	if len(slurm) == 0 {
		t.Fatalf("no libslurmfull.so (%v)", err)
	}
	wantLauncher(t, slurm[0], says(t, "slurm-wlm ", "dpkg-query", "-W", "-f", "slurm-wlm ${source:Upstream-Version}", "slurm-client"))
	wantLauncher(t, "/usr/bin/mpiexec.hydra", says(t, "Version:", "mpiexec.hydra", "--version"))
	wantLauncher(t, debian+"libopen-rte.so.40", says(t, `\) `, "orterun", "--version"))
	for _, path := range []string{"/usr/bin/orterun", "/usr/bin/srun", "/bin/bash", debian + "libc.so.6"} {
		wantLauncher(t, path, "")
	}
}

func TestCorruptModules(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	whole := read(t, compile(t, "gcc", "-shared", "-fPIC", "-Wl,-z,noseparate-code",
		`-DBANNER="Intel(R) MPI Library %s\0" "2021.9\0HYDRA build details:"`, "testdata/library.c"))
	recognised := 0
	for i := range 3000 {
		data := bytes.Clone(whole)
		for range 8 {
			data[random.IntN(len(data)>>(i%4))] = byte(random.Uint32())
		}
		if i%5 == 0 {
			data = data[:random.IntN(len(data))]
		}
		m, err := parse(data)
		if err != nil {
			continue
		}
		b, ok := mpi.ReadBuild(m)
		if ok {
			recognised++
		}
		if text := b.Version + b.Device + b.Configure + b.Compilers + mpi.LauncherVersion(m); !utf8.ValidString(text) || ok != (b.Vendor != "") {
			t.Fatalf("corruption %d gave %+v, %v", i, b, ok)
		}
	}
	if recognised < 1000 {
		t.Errorf("only %d were recognised, so the corruption reaches too little of the code", recognised)
	}
}
