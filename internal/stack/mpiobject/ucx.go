package mpiobject

import (
	"github.com/jobcrash/jobcrash/archive"
	"github.com/jobcrash/jobcrash/internal/stack/symbols"
)

// ucxReceive matches the messages that equal tag outside the ignored bits.
type ucxReceive struct{ tag, ignored uint64 }

// readUCXReceive reads a pending receive, whose bits the caller must check against its own use of them. UCX keeps its
// request just before the address that it hands out. Caller is the module that posted the receive, and owner is what it
// asked UCX to give to its callback, or 0.
func readUCXReceive(m *memory, space *symbols.Space, caller symbols.Loaded, address, owner uint64) (found ucxReceive, ok bool) {
	const (
		length, head = 320, 80 // the request's flags are in the first bytes
		isTagReceive = 1<<17 | 1<<6
		hasEnded     = 3 // it was completed or released
		noFlags      = 0xfff << 20
		// The tag, the mask, a sequence number and the callback come after the description of the data.
		dataLength, callbackAt = 152, 24
	)
	// Requests are reused and never cleared, so only the flags tell a receive from the remains of one.
	r, flags := m.read(address-length, length), 0
	for flags < head && r.uint32(flags+4)&(isTagReceive|hasEnded|noFlags) != isTagReceive {
		flags += 8
	}
	if flags == head || owner != 0 && r.word(flags+16) != owner {
		return found, false
	}
	for at := flags + dataLength; at+callbackAt < length; at += 8 {
		// No library ignores the highest bit.
		if module, isCode := space.Find(r.word(at + callbackAt)); isCode && module == caller && r.word(at+8)>>63 == 1 && r.word(at+16) < 1<<40 {
			if ok {
				return found, false
			}
			found, ok = ucxReceive{r.word(at), ^r.word(at + 8)}, true
		}
	}
	return found, ok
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

// readUCX reads a receive that UCX matches. MPICH gives it a context of 16 bits, a source of 16 and a tag.
func (m *mpich) readUCX(r mpichRequest, t transfer) transfer {
	const (
		deviceAt                  = 128 // no version has its device's fields earlier
		contextShift, sourceShift = 48, 32
		sourceBits                = 0xffff << sourceShift
		lowTagBits, errorBits     = 1<<24 - 1, 0x7f << 24 // versions use the high bits of a tag for themselves
	)
	if !m.library.Mentions("ucp_tag_recv_nbx") {
		return t
	}
	// The pointer to UCX's request is among the first, and each one that is followed may cost a page.
	for at, tries := deviceAt, 0; at < len(r.block) && tries < 8; at += 8 {
		address := r.word(at)
		if !isPointer(address) {
			continue
		}
		tries++
		u, ok := readUCXReceive(m.memory, m.space, m.library, address, r.address)
		anyTag, anySource := u.ignored&lowTagBits == lowTagBits, u.ignored&sourceBits == sourceBits
		if ok && u.ignored&^errorBits == only(anyTag, lowTagBits)|only(anySource, sourceBits) && u.tag&u.ignored == 0 {
			t.comm = m.commMatching(u.tag >> contextShift)
			t.envelope = &envelope{orAny(anySource, u.tag&sourceBits>>sourceShift), orAny(anyTag, u.tag&(1<<sourceShift-1))}
			break
		}
	}
	return t
}
