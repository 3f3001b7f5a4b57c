package torch

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// spellings turn NCCL's names for operations into those of torch.distributed.
var spellings = strings.NewReplacer("allreduce", "all_reduce", "allgather", "all_gather", "alltoall", "all_to_all")

// CallName gives one name to "nccl:_all_gather_base" in a dump and to "_ALLGATHER_BASE" in a message.
func CallName(name string) string {
	if _, rest, found := strings.Cut(name, ":"); found {
		name = rest
	}
	name = strings.TrimSuffix(strings.TrimPrefix(spellings.Replace(strings.ToLower(name)), "_"), "_base")
	if name == "all_reduce_barrier" {
		return "barrier"
	}
	return name
}

// NeedsEqualInputs reports whether all ranks must give a collective as many elements.
func NeedsEqualInputs(call string) bool {
	return slices.Contains([]string{"all_reduce", "broadcast", "reduce"}, call)
}

// DumpPrefixes returns the paths to which a process may append its rank to name its dump. They may be relative.
func DumpPrefixes(getenv func(string) string) []string {
	// Releases differ in which variable they read, and in their default.
	cache := cmp.Or(getenv("XDG_CACHE_HOME"), path.Join(cmp.Or(getenv("HOME"), "/tmp"), ".cache"))
	return slices.DeleteFunc([]string{
		getenv("TORCH_FR_DUMP_TEMP_FILE"), getenv("TORCH_NCCL_DEBUG_INFO_TEMP_FILE"),
		cache + "/torch/comm_lib_trace_rank_", cache + "/torch/nccl_trace_rank_", "/tmp/nccl_trace_rank_",
	}, func(prefix string) bool { return prefix == "" })
}
