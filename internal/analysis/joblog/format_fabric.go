package joblog

import (
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/internal/analysis/joblog/pattern"
	"github.com/jobcrash/jobcrash/internal/base/signals"
)

func init() { register(fabricFormats) }

// What lies under MPI: UCX, libfabric, verbs and shared memory.
var fabricFormats = []format{
	// The number after the pid is a thread's, not a rank.
	{source: "ucx", kind: Signal, match: "[{host}:{pid}{_}:{*}] Caught signal {signal} ({text}", more: ucxFrames, gap: 2, fix: ucxSignal},
	{source: "ucx", kind: Assertion, match: "[{host}:{pid}{_}:{*}]{_}{file}:{line}{_}Assertion `{text}' failed", signal: signals.ABRT},
	{source: "ucx", kind: MPIError, match: "{Transport retry count exceeded|Endpoint timeout|Connection reset by remote peer}", traits: doubtful, fix: lost},

	{source: "verbs", kind: MemoryLock, match: "{ulimit -l)|RLIMIT_MEMLOCK is|\"memlock\" limit|memlock limit}", fix: wholeLine},
	{source: "verbs", kind: MemoryLock, match: "{ibv_reg_mr|ibv_create_cq|ibv_create_qp|fi_mr_reg}{*}Cannot allocate memory"},
	{source: "verbs", kind: MemoryLock, match: "{Unable to register memory|Cannot register vbuf region|failed to register user buffer}", fix: wholeLine},

	{source: "shm", kind: SharedMemoryFull, match: "/dev/shm{*}No space left on device", fix: wholeLine},
	{source: "shm", kind: SharedMemoryFull, match: "not enough space for /dev/shm", fix: wholeLine},
	{source: "shm", kind: SharedMemoryFull, match: "{Not enough memory to write total of|unable to allocate shared memory|insufficient shared memory}", fix: wholeLine},
	{source: "shm", kind: SharedMemoryFull, match: "{shmget|shm_open|posix_fallocate}{*}No space left on device", fix: wholeLine},
}

var ucxFrames = []sequel{
	{match: "^==== backtrace"},
	{match: "^====", last: true},
	{match: "^{#} 0x{id} {fn}(){_}{file}:{line}", frame: true},
	{match: "^{#}{_}{file}({fn}+0x", frame: true, fix: moduleFrame},
}

func ucxSignal(r *report) {
	if _, address, ok := strings.Cut(r.Message, " at address "); ok {
		r.Address, _, _ = strings.Cut(address, ")")
		r.Address = strings.Replace(r.Address, "(nil", "0x0", 1)
	}
	r.Message = strings.TrimSuffix(r.Message, ")")
	taskSignal(r)
}

func lost(r *report) { r.Lost = true }

func wholeLine(r *report) { r.Message = r.Text }

// peerTrouble is how libraries say that the process at the other end is gone.
var peerTrouble = []string{
	"onnection reset", "onnection refused", "onnection closed", "onnection timed out", "onnection failure",
	"ommunication error", "socket closed", "Broken pipe", "rocess failed", "rocess failure", "rocess has failed", "PROC_FAILED", "Endpoint timeout",
	"retry count exceeded", "RETRY_EXC", "UNDELIVERABLE", "Transport endpoint", "remote process exited", "ncclRemoteError",
	"No such process", "collective operation timeout", "ead from socket", "rror occurred during collective", "ailure during collective",
	"poll failed", "peer process",
	"ms for recv operation", "ms for send operation", "monitoredBarrier", "clients joined", "store based barrier", "Socket Timeout", "wait timeout after",
}

var peerIndex = sync.OnceValue(func() *pattern.Index { return pattern.NewIndex(peerTrouble) })

func lostPeer(text string) bool {
	var hits [4]pattern.Hit
	return len(peerIndex().Find(hits[:0], []byte(text))) > 0
}
