//go:build lammps

package hangs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/linux/procfs"
	"github.com/jobcrash/jobcrash/test/lab"
	"github.com/jobcrash/jobcrash/test/probe"
)

// The liquid is small and its neighbour lists are rebuilt often, so that the ranks spend their time in many calls.
const lammpsInput = `units lj
lattice fcc 0.85
region box block 0 12 0 12 0 12
create_box 1 box
create_atoms 1 box
mass 1 1
velocity all create 2 1
pair_style lj/cut 2.5
pair_coeff 1 1 1 1
neigh_modify every 1 delay 0 check yes
fix step all nve
run 10
print ready file ready
run 100000000
`

// TestLAMMPS measures Debian's LAMMPS, which "test/setup.sh bench" installs.
func TestLAMMPS(t *testing.T) {
	// Over TCP, its messages are small enough for MPI_Send to return at once. Over shared memory they are not.
	t.Run("tcp", func(t *testing.T) { measureLAMMPS(t, objectsSetup{mpi: lab.OpenMPI, nodes: 2}) })
	t.Run("shared", func(t *testing.T) {
		measureLAMMPS(t, objectsSetup{mpi: over(lab.OpenMPI, "OMPI_MCA_btl=self,vader"), nodes: 1})
	})
}

// measureLAMMPS stops a rank at random, and compares the calls of the others with those that a preloaded library noted.
func measureLAMMPS(t *testing.T, s objectsSetup) {
	const jobs, stops = 8, 4
	random, tally := rand.New(rand.NewPCG(1, 2)), lammpsTally{}
	for i := range jobs {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			l := lab.Use(t)
			dir := l.Dir(lab.User1)
			if err := os.WriteFile(dir+"/in", []byte(lammpsInput), 0o644); err != nil {
				t.Fatal(err)
			}
			shim := l.Compile(lab.Program{Source: "testdata/lammps_truth.c", MPI: s.mpi, Flags: []string{"-O2", "-shared", "-fPIC"}})
			job := s.submit(t, l, dir, "env OMP_NUM_THREADS=1 LD_PRELOAD="+shim+" lmp -in in")
			l.Await("LAMMPS to run", func() bool {
				_, err := os.Stat(dir + "/ready")
				return err == nil || hasEnded(t, dir)
			})
			pids := lammpsPIDs(t, dir)
			for stop := range stops {
				// The victim's CPU time is the clock that ends a random run.
				victim := pids[random.IntN(len(pids))]
				for range 1 + random.IntN(3) {
					l.AwaitBlocked(victim)
				}
				signalRank(t, victim, syscall.SIGSTOP)
				l.Await("the rank to stop", func() bool { return procfs.ReadStatus(victim).State() == 'T' })
				others := slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return pid == victim })
				l.AwaitBlocked(others...)
				tally.add(t, "live", dir, others, probe.Jobcrash(t, l, job, "snapshot", "--json", "--samples=1", job.ID))
				if stop < stops-1 {
					signalRank(t, victim, syscall.SIGCONT)
					continue
				}
				job.Cancel()
				tally.add(t, "dead", dir, others, probe.Show(t, l, job).Text)
			}
		})
	}
	for _, row := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%s: %d of %d right", row, tally[row][0], tally[row][1])
	}
	if len(tally) == 0 {
		t.Error("no rank was compared")
	}
	for row, percent := range map[string]int{"live": 95, "dead": 85, "live waits": 90} {
		if n := tally[row]; 100*n[0] < percent*n[1] {
			t.Errorf("%s: under %d%% are right", row, percent)
		}
	}
}

func signalRank(t *testing.T, pid int, signal syscall.Signal) {
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

func lammpsPIDs(t *testing.T, dir string) (pids []int) {
	files, _ := filepath.Glob(dir + "/truth.*") // the pattern is sound
	for _, f := range files {
		if pid, err := strconv.Atoi(filepath.Ext(f)[1:]); err == nil {
			pids = append(pids, pid)
		}
	}
	if len(pids) != 4 {
		t.Fatalf("the ranks have left %v", files)
	}
	return pids
}

// lammpsTally has the ranks that were right, and all ranks.
type lammpsTally map[string][2]int

func (tally lammpsTally) add(t *testing.T, row, dir string, pids []int, report string) {
	ranks := shownRanks(t, report)
	for _, pid := range pids {
		text, err := os.ReadFile(fmt.Sprint(dir, "/truth.", pid))
		text, _, _ = bytes.Cut(text, []byte{0})
		var want struct {
			shownOperation
			Function string
		}
		if err != nil || json.Unmarshal(text, &want) != nil {
			t.Fatalf("the truth is %q: %v", text, err)
		}
		right, got := false, []byte("nothing")
		if i := slices.IndexFunc(ranks, func(r shownRank) bool { return r.PID == pid && r.Call != nil }); i >= 0 {
			call := ranks[i].Call
			got, _ = json.Marshal(call) // it was JSON before
			if call.Function != want.Function || call.contradicts(want.shownOperation) {
				t.Errorf("%s: %s is wrong for %s", row, got, text)
			} else {
				right = call.Communicator != "" && (want.Peer == nil || call.Peer != nil && call.Tag != nil)
			}
		}
		key := row
		if want.Function == "MPI_Wait" {
			key += " waits"
		}
		n := tally[key]
		if n[1]++; right {
			n[0]++
		} else {
			t.Logf("%s: %s is not all of %s", row, strings.ReplaceAll(string(got), `"`, ""), text)
		}
		tally[key] = n
	}
}

func (o shownOperation) contradicts(truth shownOperation) bool {
	differ := func(got, want *int) bool { return got != nil && (want == nil || *got != *want) }
	return differ(o.Peer, truth.Peer) || differ(o.Tag, truth.Tag) || differ(o.Count, truth.Count) || differ(o.Root, truth.Root) ||
		o.Datatype != "" && o.Datatype != truth.Datatype ||
		o.Communicator != "" && (o.Communicator == archive.CommWorld) != (truth.Communicator == archive.CommWorld)
}
