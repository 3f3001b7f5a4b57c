package hangs_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/mpiobject"
	"github.com/jobcrash/jobcrash/internal/stack/procstate"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
	"github.com/jobcrash/jobcrash/test/lab"
)

// TestObjects compares what is read from the memory of four ranks with what MPI itself told them.
func TestObjects(t *testing.T) {
	for _, s := range objectsSetups {
		t.Run(s.name, func(t *testing.T) {
			if !s.quick {
				lab.Long(t)
			}
			s.check(t, s.start(t))
		})
	}
}

func (s objectsSetup) check(t *testing.T, ranks []objectsRank) {
	modules := symbols.NewCache(symbols.Options{})
	defer modules.Close()
	var cache, laterCache mpiobject.Cache
	contexts, found, all, mostPages := map[string]uint64{}, map[string]int{}, map[string]int{}, 0
	for _, rank := range ranks {
		rank.lacksMembers = slices.Contains(s.unread, members)
		space := modules.Space(rank.snapshot)
		open := func(cache *mpiobject.Cache, memory procstate.Memory) *mpiobject.Library {
			library, err := cache.Open(space, &procstate.Snapshot{Arch: rank.snapshot.Arch, Memory: memory})
			if err != nil {
				t.Fatal(err)
			}
			return library
		}
		library := open(&cache, rank.snapshot.Memory)
		checkCommunicators(t, library, rank, contexts)
		checkWithoutMemory(t, open(&cache, nil), rank)
		for _, r := range rank.requests {
			kept := &keptPages{source: rank.snapshot.Memory}
			op, state := open(&cache, kept).Request(r.Handle)
			mostPages = max(mostPages, len(kept.pages))
			wrong, whole := rank.judge(r, op, state)
			if wrong != "" {
				t.Errorf("%s is wrong in %s for %+v", wrong, describeRequest(op, state), r)
			}
			// An archive keeps only the pages that were read, and another process reads them again.
			if again := describeRequest(open(&laterCache, kept.pages).Request(r.Handle)); again != describeRequest(op, state) {
				t.Errorf("the kept pages give %s, and the process gave %s", again, describeRequest(op, state))
			}
			if handle, ok := library.FromFortran(mpiobject.Request, r.Fortran); !ok || handle != r.Handle {
				t.Errorf("the Fortran handle gives %#x, %v for %+v", handle, ok, r)
			}
			if r.Kind != "" && len(rank.comm(r.Comm).Peers) == 1 && !whole {
				continue // MPICH keeps no source for a communicator of one rank
			}
			// A matched receive may have left the queue in which it is looked for.
			if r.What == "matched" && r.Kind != "" {
				r.Kind = r.What
			}
			all[r.Kind]++
			if whole {
				found[r.Kind]++
			} else if !slices.Contains(s.unread, r.Kind) && r.Kind != "matched" {
				t.Errorf("only %s was read of %+v", describeRequest(op, state), r)
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(all)) {
		t.Logf("%d of %d requests of kind %q were read whole", found[kind], all[kind], kind)
	}
	t.Logf("a request took at most %d pages", mostPages)
}

// keptPages copies what is read.
type keptPages struct {
	source procstate.Memory
	pages  procstate.Segments
}

func (k *keptPages) ReadMemory(address uint64, p []byte) int {
	n := k.source.ReadMemory(address, p)
	k.pages = append(k.pages, procstate.Segment{Address: address, Data: slices.Clone(p[:n])})
	return n
}

var predefinedComms = map[string]string{"world": archive.CommWorld, "self": archive.CommSelf}

func checkCommunicators(t *testing.T, library *mpiobject.Library, rank objectsRank, contexts map[string]uint64) {
	owners := map[uint64]string{}
	for _, want := range rank.comms {
		if handle, ok := library.FromFortran(mpiobject.Comm, want.Fortran); !ok || handle != want.Handle {
			t.Errorf("the Fortran handle gives %#x, %v for %+v", handle, ok, want)
		}
		if rank.lacksMembers {
			want.Peers = nil
		}
		for i, peer := range append(slices.Clone(want.Peers), -1) {
			if got, ok := library.WorldRank(want.Handle, i); want.Name != "world" && (ok != (peer >= 0) || ok && got != peer) {
				t.Errorf("rank %d is %d, %v in %+v", i, got, ok, want)
			}
		}
		c, ok := library.Communicator(want.Handle)
		if !ok || c.Name != predefinedComms[want.Name] {
			t.Fatalf("got %+v, %v for %+v", c, ok, want)
		}
		if c.Name != "" || want.Inter {
			if c.Members != nil || c.Context != nil {
				t.Errorf("got %+v for %+v", c, want)
			}
			continue
		}
		if !slices.Equal(expandRuns(c.Members), want.Peers) || c.Context == nil {
			t.Errorf("got %+v for %+v", c, want)
			continue
		}
		name := fmt.Sprint(want.Name, rank.comm(want.Handle).Peers)
		if other, seen := contexts[name]; seen && other != *c.Context || owners[*c.Context] != "" {
			t.Errorf("%s has context %d, which is %d on another rank or that of %q", name, *c.Context, other, owners[*c.Context])
		}
		contexts[name], owners[*c.Context] = *c.Context, name
	}
}

func expandRuns(runs []archive.Run) (ranks []int) {
	for _, r := range runs {
		for i := range r.Count {
			ranks = append(ranks, r.First+i*r.Stride)
		}
	}
	return ranks
}

// checkWithoutMemory reads a rank of which only the files are left.
func checkWithoutMemory(t *testing.T, library *mpiobject.Library, rank objectsRank) {
	for _, want := range rank.comms {
		c, ok := library.Communicator(want.Handle)
		if !ok || c.Name != predefinedComms[want.Name] || c.Members != nil || c.Context != nil {
			t.Errorf("without memory, got %+v, %v for %+v", c, ok, want)
		}
		if handle, ok := library.FromFortran(mpiobject.Comm, want.Fortran); ok && handle != want.Handle || !ok && c.Name != "" {
			t.Errorf("without memory, the Fortran handle gives %#x, %v for %+v", handle, ok, want)
		}
	}
	for _, want := range rank.types {
		handle, _ := library.FromFortran(mpiobject.Type, want.Fortran)
		if name, ok := library.Datatype(want.Handle); !ok || name != want.Name || want.Name != "" && handle != want.Handle {
			t.Errorf("without memory, got %q, %v, and %#x from Fortran, for %+v", name, ok, handle, want)
		}
	}
	for _, r := range rank.requests {
		if _, state := library.Request(r.Handle); state == mpiobject.Pending || state == mpiobject.Finished && r.Kind != "" {
			t.Errorf("without memory, got state %d for %+v", state, r)
		}
	}
}

func (rank objectsRank) comm(handle uint64) trueComm {
	return rank.comms[slices.IndexFunc(rank.comms, func(c trueComm) bool { return c.Handle == handle })]
}

// judge names a value that is wrong, and reports whether the peer, tag and communicator are all there.
func (rank objectsRank) judge(r trueRequest, op archive.Operation, state mpiobject.State) (wrong string, whole bool) {
	comm := rank.comm(r.Comm)
	worldPeer := archive.Any
	if r.Peer >= 0 {
		worldPeer = comm.Peers[r.Peer]
	}
	switch c := op.Communicator; {
	case state == mpiobject.Unreadable:
		return "", false
	// These may end at any time, since the library can copy their data.
	case state == mpiobject.Finished && (r.Kind == "" || r.What == "large send" || r.What == "matched"):
		return "", true
	case state == mpiobject.Finished || op.Kind != r.Kind:
		return "the kind", false
	case op.Peer != nil && *op.Peer != r.Peer, op.WorldPeer != nil && *op.WorldPeer != worldPeer:
		return "the peer", false
	case op.Tag != nil && *op.Tag != r.Tag:
		return "the tag", false
	case op.Count != nil && *op.Count != r.Count, op.Datatype != "" && op.Datatype != r.Datatype:
		return "the data", false
	case c != nil && (c.Name != predefinedComms[comm.Name] || c.Name == "" && c.Handle != r.Comm):
		return "the communicator", false
	}
	return "", op.Communicator != nil && (r.Kind == archive.Collective || op.Peer != nil && (op.WorldPeer != nil || r.Peer < 0 || rank.lacksMembers) && op.Tag != nil)
}

func describeRequest(op archive.Operation, state mpiobject.State) string {
	text, _ := json.Marshal(op) // it holds only numbers and text
	return fmt.Sprint("state ", state, " ", strings.ReplaceAll(string(text), `"`, ""))
}
