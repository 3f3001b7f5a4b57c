package joblog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/jobcrash/jobcrash/internal/base/lazy"
	"github.com/jobcrash/jobcrash/internal/hpc/torch"
)

func init() { register(torchTimeoutFormats) }

// What PyTorch's workers say when they give up waiting. Those who speak are the ones that waited, and
// "Rank" counts within a process group. All but the watchdog's come with an exception, which may be caught.
var torchTimeoutFormats = []format{
	{source: "nccl", kind: MPIError, match: "[Rank {local}] {Watchdog caught|Caught} collective operation timeout", fix: watchdogTimeout},
	{source: "nccl", kind: MPIError, match: "Watchdog caught collective operation timeout", fix: watchdogTimeout},
	{source: "nccl", kind: Note, match: "[PG {name} Rank {local}]{*}{detected by watchdog at work|Timeout at NCCL work|Last enqueued NCCL work}", fix: groupStatus},

	// TORCH_NCCL_DESYNC_DEBUG adds these. A list of one rank has been taken for a label.
	{source: "nccl", kind: Note, match: "[{name}] finished collective #{#}, but didn't join collective #{code}", fix: desync(Missing)},
	{source: "nccl", kind: Note, match: "^finished collective #{#}, but didn't join collective #{code}", fix: desync(Missing)},
	{source: "nccl", kind: Note, match: "[{name}] joined but didn't finish collective #{code}", fix: desync(Unfinished)},
	{source: "nccl", kind: Note, match: "ranks [{name}] are the lagging ranks that caused this timeout", fix: namesMissing("")},

	{source: "gloo", kind: Note, match: ": {Rank|Ranks} {name} failed to pass monitoredBarrier", fix: namesMissing("monitored_barrier")},
	{source: "gloo", kind: Note, match: "Timed out waiting {#}ms for {send|recv} operation", fix: gaveUp},
	{source: "c10d", kind: Note, match: "Timed out after {#} seconds waiting for clients", fix: gaveUp},
	{source: "c10d", kind: Note, match: "Timed out initializing process group in store based barrier", fix: gaveUp},
	{source: "c10d", kind: Note, match: "{DistStoreError|RuntimeError}: {Socket Timeout|wait timeout after}", fix: gaveUp},
}

var (
	watchdogField = lazy.Regexp(`\b(SeqNum|OpType|NumelIn)=(\w+)[,)]`)
	statusCounts  = lazy.Regexp(`(?:work(?: sequence id)?: (\d+)\D+)?[Ll]ast enqueued (?:NCCL )?work: (-?\d+), last completed (?:NCCL )?work: (-?\d+)`)
	groupName     = lazy.Regexp(`^(?:ID \d+ PG GUID )?(\w+)`)
)

func watchdogTimeout(r *report) {
	r.Lost, r.progress = true, Progress{Says: TimedOut}
	// The line may go on with another rank's message.
	work, _, _ := strings.Cut(r.Message, " ran for ")
	for _, m := range watchdogField().FindAllStringSubmatch(work, 3) {
		switch m[1] {
		case "SeqNum":
			r.progress.Sequence = sequence(m[2])
		case "OpType":
			r.progress.Call = torch.CallName(m[2])
		default:
			r.progress.Input = strconv.FormatInt(sequence(m[2]), 10)
		}
	}
}

// sequence gives 0 for the -1 that stands for no collective, which some releases print without a sign.
func sequence(digits string) int64 { return int64(max(number(digits), 0)) }

func groupStatus(r *report) {
	counts, name := statusCounts().FindStringSubmatch(r.Message), groupName().FindStringSubmatch(r.Name)
	if counts == nil || name == nil {
		return
	}
	r.progress = Progress{Says: Status, Group: name[1], Sequence: sequence(counts[1]), Enqueued: sequence(counts[2]), Completed: sequence(counts[3])}
	if strings.Contains(r.Name, "(default_pg)") {
		r.progress.Group = torch.DefaultGroup
	}
}

func desync(says Says) func(*report) {
	return func(r *report) {
		r.progress = Progress{Says: says, Sequence: int64(r.Code), Ranks: cmp.Or(r.Name, strconv.Itoa(r.Rank))}
		r.Rank, r.Code = -1, 0
	}
}

func namesMissing(call string) func(*report) {
	return func(r *report) {
		if r.progress = (Progress{Says: Missing, Call: call, Ranks: r.Name}); call != "" {
			r.local = 0 // only a group's first rank watches the others
		}
	}
}

func gaveUp(r *report) { r.progress = Progress{Says: TimedOut} }
