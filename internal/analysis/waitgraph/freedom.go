package waitgraph

import "fmt"

// A freedom is why a rank may move: because of what is true of it, or of a rank that could release it.
// The zero freedom is none.
type freedom struct {
	rank   int32 // -1 if it is not known which
	reason reason
}

type reason uint8

const (
	seenTwice reason = iota + 1
	notReported
	isStopped
	progresses
	waitsForNone
	seenOnce
	seenEarlier
	midTransfer
	hasOtherThread
	hasSeveralCalls
	readEarlier
	isServed
	unreadCall
)

var reasons = [...]string{
	seenTwice:       "was seen twice",
	notReported:     "was not reported",
	isStopped:       "is stopped",
	progresses:      "is making progress",
	waitsForNone:    "waits for no rank",
	seenOnce:        "was looked at only once",
	seenEarlier:     "was last looked at before other ranks moved",
	midTransfer:     "may be in the middle of a large transfer",
	hasOtherThread:  "has another thread that could call MPI",
	hasSeveralCalls: "has several threads in MPI calls",
	readEarlier:     "may have got a message after its requests were read",
	isServed:        "is about to get what it waits for",
	unreadCall:      "is in a call that could not be read in full",
}

func (f freedom) isNone() bool { return f.reason == 0 }

func (n *node) because(r reason) freedom { return freedom{int32(n.id), r} }

func (n *node) free(r reason) {
	if n.freedom.isNone() {
		n.freedom = n.because(r)
	}
}

func (f freedom) String() string {
	switch {
	case f.isNone():
		return ""
	case f.rank < 0:
		return "the arguments of some calls are not known"
	}
	return fmt.Sprintf("rank %d %s", f.rank, reasons[f.reason])
}
