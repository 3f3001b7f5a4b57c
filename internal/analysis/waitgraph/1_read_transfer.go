package waitgraph

import (
	"slices"
	"strings"
	"time"
)

// slowRate is in bytes a second, and shortestWatch is about as long as a trail spans.
const (
	slowRate      = 250e6
	shortestWatch = 100 * time.Millisecond
)

// mayBeTransferring reports whether the rank was watched for less time than one of its messages may take. The
// other end shows in no arguments if it was begun by MPI_Isend or MPI_Irecv, or by a collective that its rank has left.
func (n *node) mayBeTransferring() bool {
	return slices.ContainsFunc(n.ops, func(o operation) bool {
		return o.stored != nil && o.stored.Count != nil &&
			float64(*o.stored.Count)*roughSize(o.stored.Datatype)/slowRate > max(n.rank.Still(), shortestWatch).Seconds()
	})
}

func roughSize(datatype string) float64 {
	switch {
	case strings.Contains(datatype, "CHAR") || datatype == "MPI_BYTE" || datatype == "MPI_PACKED":
		return 1
	case slices.Contains([]string{"MPI_INT", "MPI_UNSIGNED", "MPI_FLOAT", "MPI_INTEGER", "MPI_REAL"}, datatype):
		return 4
	}
	return 8
}
