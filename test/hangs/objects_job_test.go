package hangs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/test/lab"
)

// objectsSetup is an MPI build with a transport.
type objectsSetup struct {
	name  string
	mpi   lab.MPI
	nodes int
	quick bool // it runs under -short
	flags []string
	// unread lists the kinds of request that need not be read whole. They must still not be read wrongly.
	unread []string
}

// over returns a build with other settings. One that has no "=" removes the settings that begin with it.
func over(m lab.MPI, settings ...string) lab.MPI {
	m.Env = slices.Clone(m.Env)
	for _, s := range settings {
		name, _, sets := strings.Cut(s, "=")
		m.Env = slices.DeleteFunc(m.Env, func(e string) bool { return strings.HasPrefix(e, name+"=") || !sets && strings.HasPrefix(e, name) })
		if sets {
			m.Env = append(m.Env, s)
		}
	}
	return m
}

// openMPIOverUCX is needed because Open MPI passes over UCX on a machine without InfiniBand.
var openMPIOverUCX = []string{
	"OMPI_MCA_pml=ucx", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any", "UCX_TLS=self,tcp", "UCX_NET_DEVICES=lo",
}

var openMPIOverLibfabric = []string{"OMPI_MCA_pml=cm", "OMPI_MCA_mtl=ofi", "OMPI_MCA_mtl_ofi_provider_include=tcp,tcp\\;ofi_rxm", "FI_TCP_IFACE=lo"}

// members is an entry of objectsSetup.unread beside the kinds.
const members = "members"

var sends, transfers = []string{archive.Send}, []string{archive.Send, archive.Receive}

var objectsSetups = []objectsSetup{
	{name: "mpich/tcp", mpi: lab.MPICH, nodes: 2, quick: true, unread: sends},
	{name: "mpich/default", mpi: over(lab.MPICH, "UCX_"), nodes: 1, unread: sends},
	{name: "mpich/static", mpi: lab.MPICH, nodes: 2, flags: lab.MPICH.StaticFlags, unread: sends},
	{name: "openmpi/tcp", mpi: lab.OpenMPI, nodes: 2, quick: true},
	{name: "openmpi/default", mpi: over(lab.OpenMPI, "OMPI_MCA_pml", "OMPI_MCA_btl"), nodes: 1},
	{name: "openmpi/ucx", mpi: over(lab.OpenMPI, openMPIOverUCX...), nodes: 2, unread: sends},
	{name: "openmpi/libfabric", mpi: over(lab.OpenMPI, openMPIOverLibfabric...), nodes: 2, unread: transfers},
}

// These are what testdata/objects.c says of its objects.
type (
	trueComm struct {
		Name    string
		Handle  uint64
		Fortran int32
		Inter   bool
		Peers   []int
	}
	trueType struct {
		Name    string
		Handle  uint64
		Fortran int32
	}
	trueRequest struct {
		What, Kind, Datatype string
		Handle, Comm         uint64
		Fortran              int32
		Peer, Tag            int
		Count                int64
	}
)

type objectsRank struct {
	pid      int
	comms    []trueComm
	types    []trueType
	requests []trueRequest
	snapshot *procstate.Snapshot

	lacksMembers bool
}

// start returns four sleeping ranks.
func (s objectsSetup) start(t *testing.T) []objectsRank {
	l := lab.Use(t)
	if err := l.Provide(s.mpi); err != nil {
		t.Fatal(err)
	}
	dir := l.Dir(lab.User1)
	program := l.Compile(lab.Program{Source: "testdata/objects.c", MPI: s.mpi, Flags: s.flags})
	s.submit(t, l, dir, program)
	ranks := make([]objectsRank, 4)
	for i := range ranks {
		l.Await("the ranks to make their objects", func() bool {
			_, err := os.Stat(fmt.Sprint(dir, "/done.", i))
			return err == nil || hasEnded(t, dir)
		})
		ranks[i] = readTruth(t, fmt.Sprint(dir, "/truth.", i))
	}
	for i, r := range ranks {
		l.AwaitBlocked(r.pid)
		ranks[i].snapshot = snapshotOf(procfs.ReadRegions(r.pid, "maps"), procfs.Memory(r.pid))
	}
	return ranks
}

// submit starts four ranks, which end with the test.
func (s objectsSetup) submit(t *testing.T, l *lab.T, dir, command string) *lab.TestJob {
	job := l.Submit(lab.User1, dir, s.mpi.UnderSrun().Command+" --kill-on-bad-exit "+command+"; touch ended",
		fmt.Sprint("--nodes=", s.nodes), fmt.Sprint("--ntasks-per-node=", 4/s.nodes))
	t.Cleanup(job.Cancel)
	return job
}

// hasEnded fails the test, or returns false.
func hasEnded(t *testing.T, dir string) bool {
	if _, err := os.Stat(dir + "/ended"); err == nil {
		t.Fatal("the program ended")
	}
	return false
}

func readTruth(t *testing.T, path string) (rank objectsRank) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		var said struct {
			Comm    *trueComm
			Type    *trueType
			Request *trueRequest
			PID     int
		}
		switch err := json.Unmarshal(line, &said); {
		case err != nil:
			t.Fatalf("%s: %v", line, err)
		case said.Comm != nil:
			rank.comms = append(rank.comms, *said.Comm)
		case said.Type != nil:
			rank.types = append(rank.types, *said.Type)
		case said.Request != nil:
			rank.requests = append(rank.requests, *said.Request)
		default:
			rank.pid = said.PID
		}
	}
	return rank
}

// snapshotOf lists only the executable mappings, as a recorder's sample does.
func snapshotOf(regions []procfs.Region, memory procstate.Memory) *procstate.Snapshot {
	s := &procstate.Snapshot{Arch: procstate.Arch(runtime.GOARCH), Memory: memory}
	for _, r := range regions {
		if strings.HasPrefix(r.Path, "/") && strings.Contains(r.Modes, "x") {
			s.Mappings = append(s.Mappings, procstate.Mapping{Start: r.Start, End: r.End, Offset: r.Offset, Path: r.Path, Inode: r.Inode})
		}
	}
	return s
}
