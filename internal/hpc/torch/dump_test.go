package torch_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

// realDump is what PyTorch 2.13 wrote for rank 0 of testdata/dump.py.
func realDump(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/gloo_0")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestARealDump(t *testing.T) {
	groups, err := torch.ReadDump(bytes.NewReader(realDump(t)))
	if err != nil || len(groups) != 1 || !torch.IsDump(realDump(t)) {
		t.Fatalf("got %+v, %v", groups, err)
	}
	// gloo numbers the pending collective 3, since it counts the send.
	g, c := groups[0], groups[0].Collective
	if g.Name != torch.DefaultGroup || g.Enqueued != 2 || g.Completed != 1 || c.Sequence != 2 || c.Name != "all_reduce" || c.Input != "6 Float" || c.Time.IsZero() {
		t.Errorf("got %+v with %+v", g, c)
	}
	if outermost := c.Frames[len(c.Frames)-1]; !strings.HasSuffix(outermost.File, "dump.py") || outermost.Line != 12 {
		t.Errorf("it was called from %+v", outermost)
	}
}

// NCCL needs a GPU, so these are made up after the fields that FlightRecorder writes.
func TestDumpsOfNCCL(t *testing.T) {
	const program = `import pickle, sys
def e(record, seq, state, name="nccl:all_reduce", group="0", **more):
    return dict(record_id=record, collective_seq_id=seq, state=state, profiling_name=name, process_group=(group, "desc"), **more)
def dump(entries, status={}, **groups):
    return dict(version="2.4", entries=entries, pg_status=status, pg_config={k[1:]: dict(ranks=str(v)) for k, v in groups.items()})
sys.stdout.buffer.write(pickle.dumps(eval(sys.argv[1]), 2))`
	type group = archive.ProcessGroup
	call := func(sequence int64, name string) *archive.FlightEntry {
		return &archive.FlightEntry{Sequence: sequence, Name: name}
	}
	for name, c := range map[string]struct {
		dump string
		want []group
	}{
		"the first pending counts": {
			`dump([e(7, 40, "completed"), e(8, 41, "started", "nccl:_all_gather_base"), e(9, 42, "scheduled")], g0=[0, 1, 2, 4, 6, 8], g1=[0, 1])`,
			[]group{{Name: "0", Members: []archive.Run{{First: 0, Count: 3, Stride: 1}, {First: 4, Count: 3, Stride: 2}}, Enqueued: 42, Completed: 40, Collective: call(41, "all_gather")}},
		},
		"a group that was never used, and a transfer": {
			`dump([e(0, 1, "completed"), e(1, 1, "scheduled", "nccl:send 0->1", is_p2p=True)], g0=[], g1=[3])`,
			[]group{{Name: "0", Enqueued: 1, Completed: 1, Collective: call(1, "all_reduce")}, {Name: "1", Members: []archive.Run{{First: 3, Count: 1, Stride: 1}}}},
		},
		"a batch": {
			`dump([e(0, 1, "scheduled"), e(1, 1, "completed", "nccl:coalesced")])`,
			[]group{{Name: "0", Enqueued: 1, Completed: 1, Collective: call(1, "coalesced")}},
		},
		"only pending entries, and none": {
			`dump([], {"0": dict(last_enqueued_collective=9, last_completed_collective=9)}, g0=[])`,
			[]group{{Name: "0", Enqueued: 9, Completed: 9}},
		},
		"gloo's numbers once the ring is full": {`dump([e(5, 6, "scheduled", "gloo:barrier"), e(6, 9, "scheduled", "gloo:barrier")])`, nil},
	} {
		data, err := exec.Command("python3", "-c", program, c.dump).Output()
		if err != nil {
			t.Fatal(err)
		}
		got, err := torch.ReadDump(bytes.NewReader(data))
		if diff := cmp.Diff(c.want, got, cmpopts.IgnoreFields(group{}, "Description", "Backend")); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func FuzzDump(f *testing.F) {
	f.Add(realDump(f))
	f.Add([]byte("\x80\x02}q\x00(\x8c\x07version\x8c\x012\x8c\x07entries]q\x01(h\x00h\x01eu."))
	f.Add([]byte("\x80\x02cos\nsystem\n(\x8c\x04truetR."))
	f.Fuzz(func(t *testing.T, data []byte) {
		groups, err := torch.ReadDump(bytes.NewReader(data))
		if err != nil && groups != nil || len(groups) > 64 {
			t.Errorf("got %d groups and %v", len(groups), err)
		}
	})
}
