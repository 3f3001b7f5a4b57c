package mpiobject

import (
	"iter"

	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// ucxReceive matches the messages that equal tag in the bits of mask.
type ucxReceive struct{ tag, mask uint64 }

// ucxReceives yields what may be the tag and mask of a pending receive, for the caller to check against its own use of
// the bits. UCX keeps its request just before the address that it hands out. Owner is what that request must give to
// its callback, or 0.
func ucxReceives(m *memory, space *symbols.Space, address, owner uint64) iter.Seq[ucxReceive] {
	const (
		length, head = 320, 80 // the request's start, with its status and flags, is in the first bytes
		isTagReceive = 1<<17 | 1<<6
		hasEnded     = 3 // it was completed or released
		noFlags      = 0xfff << 20
		callbackAt   = 24 // after the tag, the mask and a sequence number
	)
	return func(yield func(ucxReceive) bool) {
		r := m.read(address-length, length)
		// Requests are reused and never cleared, so only the flags tell a receive from the remains of one.
		posted, owned := false, owner == 0
		for at := 0; at < head; at += 8 {
			posted = posted || r.uint32(at) <= 1 && r.uint32(at+4)&(isTagReceive|hasEnded|noFlags) == isTagReceive
			owned = owned || posted && r.word(at) == owner
		}
		for at := head; posted && owned && at+callbackAt < length; at += 8 {
			if _, isCode := space.Find(r.word(at + callbackAt)); isCode && !yield(ucxReceive{r.word(at), r.word(at + 8)}) {
				return
			}
		}
	}
}

func only(wanted bool, bits uint64) uint64 {
	if wanted {
		return bits
	}
	return 0
}

func orAny(isAny bool, value uint64) int {
	if isAny {
		return archive.Any
	}
	return int(value)
}
