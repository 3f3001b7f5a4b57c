package archive

import "time"

// Call is the MPI call in which a thread was. It holds only values that are certain.
type Call struct {
	Function string `codec:"function"` // by its name in C
	// Operations is what the call has yet to finish: one for MPI_Recv or a collective,
	// two for MPI_Sendrecv, and one for each pending request of a wait.
	Operations []Operation `codec:"operations,omitempty"`
	// Partial means that the call may have further operations, which could not be read.
	Partial bool `codec:"partial,omitempty"`
	// Read is set if the requests of a wait were read at a look before the snapshot. A rank that
	// has moved since then may have completed one of them.
	Read time.Time `codec:"read,omitempty"`
}

// The kinds of Operation.
const (
	Receive    = "receive" // a probe too
	Send       = "send"
	Collective = "collective"
)

// Any is MPI_ANY_SOURCE as a peer and MPI_ANY_TAG as a tag, whatever numbers the library gives them.
const Any = -1

// Operation is one transfer or collective. A field that is not known is nil or empty.
type Operation struct {
	Kind string `codec:"kind"`
	// Peer and Root count within the communicator, as the program does. WorldPeer is
	// the same rank as Peer, counted in MPI_COMM_WORLD.
	Peer         *int          `codec:"peer"`
	WorldPeer    *int          `codec:"world_peer"`
	Root         *int          `codec:"root"`
	Tag          *int          `codec:"tag"`
	Count        *int64        `codec:"count"`
	Datatype     string        `codec:"datatype,omitempty"` // the name of a predefined one
	Communicator *Communicator `codec:"communicator"`
}

// The names of the predefined communicators.
const (
	CommWorld = "MPI_COMM_WORLD"
	CommSelf  = "MPI_COMM_SELF"
)

// Communicator is what one rank knows of a communicator.
type Communicator struct {
	// Name is set only for a predefined one, of which nothing else is kept.
	Name string `codec:"name,omitempty"`
	// Handle means nothing outside its rank.
	Handle uint64 `codec:"handle,omitempty"`
	// Context is the same for all members. Communicators that have no member in common may share it.
	Context *uint64 `codec:"context"`
	// Members has all the world ranks in the communicator's order, or none. An intercommunicator has none.
	Members []Run `codec:"members,omitempty"`
}

// Run is Count numbers that begin with First and lie Stride apart.
type Run struct {
	First  int `codec:"first"`
	Count  int `codec:"count"`
	Stride int `codec:"stride"`
}
