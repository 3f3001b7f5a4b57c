// Package torch is what jobcrash knows of PyTorch's distributed package: the frames in which
// a worker waits for its peers, and the dumps of its flight recorder. It never runs any of it.
package torch

import (
	"slices"
	"strings"

	"github.com/jobcrash/jobcrash/archive"
)

// InitProcessGroup is the one call that is known to need every worker.
const InitProcessGroup = "init_process_group"

// pythonCalls are the functions of torch.distributed that wait for other workers, by their kinds of operation.
var pythonCalls = map[string][]string{
	archive.Collective: {
		InitProcessGroup, "new_group", "split_group", "barrier", "monitored_barrier",
		"all_reduce", "all_reduce_coalesced", "reduce", "broadcast", "broadcast_object_list",
		"all_gather", "all_gather_coalesced", "all_gather_into_tensor", "all_gather_single", "all_gather_object", "_all_gather_base",
		"gather", "gather_object", "scatter", "scatter_object_list", "all_to_all", "all_to_all_single",
		"reduce_scatter", "reduce_scatter_tensor", "reduce_scatter_single", "_reduce_scatter_base",
	},
	archive.Receive: {"recv", "recv_object_list", "irecv"},
	archive.Send:    {"send", "send_object_list", "isend"},
	"":              {"batch_isend_irecv", "destroy_process_group"},
}

// Kind returns the kind of archive.Operation that a call makes, or "" if its name does not tell.
func Kind(call string) string {
	for kind, names := range pythonCalls {
		if slices.Contains(names, call) {
			return kind
		}
	}
	return ""
}

// PythonCall returns the call that a Python frame is, or "".
func PythonCall(file, function string) string {
	if strings.HasSuffix(file, "torch/distributed/distributed_c10d.py") && (Kind(function) != "" || slices.Contains(pythonCalls[""], function)) {
		return function
	}
	return ""
}

// nativeCalls name a wait that no function of pythonCalls began, or whose Python frames are missing.
// PyTorch's libraries export these functions, so a stripped build names them too.
var nativeCalls = map[string]string{
	"c10d::Work::wait":                              "Work.wait",
	"c10d::ProcessGroup::Work::wait":                "Work.wait", // before 1.13
	"c10d::ProcessGroupNCCL::WorkNCCL::wait":        "Work.wait",
	"c10d::ProcessGroupGloo::RecvWork::wait":        "recv",
	"c10d::ProcessGroupGloo::SendWork::wait":        "send",
	"c10d::ProcessGroupGloo::monitoredBarrier":      "monitored_barrier",
	"c10d::ProcessGroupGloo::ProcessGroupGloo":      "ProcessGroupGloo",
	"c10d::ProcessGroupNCCL::getNCCLComm":           "ncclCommInitRank",
	"c10d::ProcessGroupNCCL::initNCCLComm":          "ncclCommInitRank",
	"c10d::ProcessGroupNCCL::broadcastUniqueNCCLID": "ncclCommInitRank",
	"c10d::ProcessGroupNCCL::WorkNCCL::synchronize": "Work.wait",
	"c10d::TCPStore::TCPStore":                      "TCPStore",
	"c10d::TCPStore::doWait":                        "Store.wait",
	"c10d::FileStore::wait":                         "Store.wait",
	"c10d::FileStore::get":                          "Store.wait",
	"c10d::Reducer::finalize_backward":              "backward",
	"c10d::Reducer::sync_bucket_indices":            "DistributedDataParallel",
	"c10d::broadcast_coalesced":                     "DistributedDataParallel",
	"c10d::verify_params_across_processes":          "DistributedDataParallel",
	"ncclCommInitRank":                              "ncclCommInitRank",
	"ncclCommInitRankConfig":                        "ncclCommInitRank",
	"ncclGroupEnd":                                  "ncclGroupEnd",
}

// NativeCall returns the call that a native function is, or "".
func NativeCall(function string) string { return nativeCalls[function] }

// deviceWaits are where a thread waits for its GPU. NCCL's collectives return at once and run
// there, so that is where a worker ends up whose peer is missing.
var deviceWaits = map[string]string{
	"cudaStreamSynchronize": "cudaStreamSynchronize", "cudaDeviceSynchronize": "cudaDeviceSynchronize", "cudaEventSynchronize": "cudaEventSynchronize",
	"hipStreamSynchronize": "hipStreamSynchronize", "hipDeviceSynchronize": "hipDeviceSynchronize", "hipEventSynchronize": "hipEventSynchronize",
	"hipMemcpyWithStream": "hipMemcpyWithStream",
	// Another thread runs a GPU's share of the backward pass.
	"torch::autograd::ReadyQueue::pop": "backward",
}

// DeviceWait is NativeCall for the functions that wait for peers only in a worker that uses NCCL.
func DeviceWait(function string) string { return deviceWaits[function] }

// RunsNCCL reports whether a function belongs to a process group on NCCL, whose threads live as long as it does.
func RunsNCCL(function string) bool { return strings.HasPrefix(function, "c10d::ProcessGroupNCCL::") }

// RunsGroup is RunsNCCL for any process group. A child that was forked has none of those threads.
func RunsGroup(function string) bool {
	return RunsNCCL(function) || strings.HasPrefix(function, "c10d::ProcessGroupGloo::") || strings.HasPrefix(function, "gloo::transport::")
}

// IsLibrary reports whether a module, named without its directory, is one of PyTorch's own.
func IsLibrary(module string) bool {
	return strings.HasPrefix(module, "libtorch") || strings.HasPrefix(module, "libc10")
}

// IsSource reports whether a file of Python is one of PyTorch's own.
func IsSource(file string) bool { return strings.Contains(file, "/torch/") }
