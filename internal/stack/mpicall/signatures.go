package mpicall

import (
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
)

// signature is the leading parameters of a call, by name. Fortran has them in the same order as C.
type signature struct {
	parameters []string
	// operations gives the kind of each, and the letter that begins the names of its count, type, peer and tag.
	operations []operation
}

type operation struct{ kind, prefix string }

// A parameter that is named twice counts only if both agree. A collective's send and receive
// sides then say the same, and neither is one that the call ignores.
var signatures = sync.OnceValue(func() map[string]signature {
	table := map[string]signature{}
	declare := func(names, parameters string, operations ...operation) {
		for name := range strings.FieldsSeq(names) {
			table["MPI_"+name] = signature{strings.Fields(parameters), operations}
		}
	}
	send, receive, collective := operation{archive.Send, ""}, operation{archive.Receive, ""}, operation{archive.Collective, ""}
	declare("Send Ssend Bsend Rsend", "_ count type peer tag comm", send)
	declare("Recv", "_ count type peer tag comm", receive)
	declare("Probe Mprobe", "peer tag comm", receive)
	send.prefix, receive.prefix = "s", "r"
	declare("Sendrecv", "_ scount stype speer stag _ rcount rtype rpeer rtag comm", send, receive)
	declare("Sendrecv_replace", "_ count type speer stag rpeer rtag comm", send, receive)

	declare("Bcast", "_ count type root comm", collective)
	declare("Reduce", "_ _ count type _ root comm", collective)
	declare("Allreduce Scan Exscan Reduce_scatter_block", "_ _ count type _ comm", collective)
	declare("Reduce_scatter", "_ _ _ type _ comm", collective)
	declare("Gather Scatter", "_ count type _ count type root comm", collective)
	declare("Gatherv", "_ _ type _ _ _ type root comm", collective)
	declare("Scatterv", "_ _ _ type _ _ type root comm", collective)
	declare("Allgather Alltoall", "_ count type _ count type comm", collective)
	declare("Allgatherv", "_ _ type _ _ _ type comm", collective)
	declare("Alltoallv", "_ _ _ type _ _ _ type comm", collective)
	declare("Alltoallw", "_ _ _ _ _ _ _ _ comm", collective)
	declare("Barrier Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Cart_create Cart_sub "+
		"Graph_create Dist_graph_create Dist_graph_create_adjacent File_open", "comm", collective)
	declare("Win_create", "_ _ _ _ comm", collective)
	declare("Win_allocate Win_allocate_shared", "_ _ _ comm", collective)
	declare("Win_create_dynamic", "_ comm", collective)

	declare("Wait", "requests")
	declare("Waitall Waitany Waitsome", "length requests")
	return table
})
