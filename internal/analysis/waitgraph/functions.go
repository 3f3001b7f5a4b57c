package waitgraph

import (
	"strings"
	"sync"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/hpc/mpi"
)

// A mode says what lets a call return.
type mode uint8

const (
	// returns is a call that waits for no rank, or of which that is not known: MPI_Test, MPI_File_write_all.
	returns mode = iota
	allOf        // it waits for each of its operations
	anyOf        // for one of them
	// exchanges is MPI_Sendrecv, either half of which may have finished.
	exchanges
	// meets is a collective that no member leaves before all have come.
	meets
	// collects is one that some may leave early, as the root of a broadcast does.
	collects
	starts
	finalizes
)

type function struct {
	mode mode
	// kinds are those of its operations, if its name tells.
	kinds []string
}

var functions = sync.OnceValue(func() map[string]function {
	table := map[string]function{}
	receive, send, collective := []string{archive.Receive}, []string{archive.Send}, []string{archive.Collective}
	for _, row := range []struct {
		function
		names string
	}{
		{function{allOf, receive}, "Recv Probe Mprobe"},
		{function{allOf, send}, "Send Ssend Rsend"},
		{function{allOf, nil}, "Wait Waitall"},
		{function{anyOf, nil}, "Waitany Waitsome"},
		{function{exchanges, []string{archive.Send, archive.Receive}}, "Sendrecv Sendrecv_replace"},
		{function{meets, collective}, "Barrier Allreduce Allgather Alltoall Reduce_scatter_block Comm_split Comm_split_type"},
		{function{collects, collective}, "Bcast Reduce Gather Gatherv Scatter Scatterv Allgatherv Alltoallv Alltoallw Reduce_scatter Scan Exscan " +
			"Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw " +
			"Comm_dup Comm_dup_with_info Comm_create Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent " +
			"Win_create Win_allocate Win_allocate_shared Win_create_dynamic"},
	} {
		for name := range strings.FieldsSeq(row.names) {
			table["MPI_"+name] = row.function
		}
	}
	table[mpi.Init], table[mpi.Finalize] = function{mode: starts}, function{mode: finalizes}
	return table
})

// functionOf also knows the calls of a library that is not MPI, by their operations.
func functionOf(c *archive.Call) function {
	switch {
	case strings.HasPrefix(c.Function, "MPI_"):
		return functions()[c.Function]
	case len(c.Operations) != 1 || c.Operations[0].Kind != archive.Collective:
		return function{mode: allOf}
	case c.Operations[0].Root != nil:
		return function{mode: collects}
	}
	return function{mode: meets}
}

// polls reports whether a function only asks whether something has arrived.
func polls(name string) bool {
	return strings.HasPrefix(name, "MPI_Test") || name == "MPI_Iprobe" || name == "MPI_Improbe" || name == "MPI_Request_get_status"
}

// needsOthers reports whether a function that has no place in the graph may wait for other ranks all the same.
func needsOthers(name string) bool {
	return strings.HasPrefix(name, "MPI_Win_") || strings.HasPrefix(name, "MPI_File_") || strings.HasPrefix(name, "MPI_Comm_") ||
		strings.HasPrefix(name, "MPI_Intercomm_")
}
