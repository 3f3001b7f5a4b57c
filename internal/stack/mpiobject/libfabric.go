package mpiobject

import (
	"debug/elf"
	"math"
)

// tcpProvider finds the receives that were posted to libfabric's tcp provider. A request has no pointer to its
// receive, so the provider's queues are searched for one that points to the request.
type tcpProvider struct {
	*memory
	// queues has the next unread entry of each queue.
	queues  []uint64
	entries []tcpReceive
}

// tcpReceive matches the messages from a fabric address that equal tag outside the ignored bits.
type tcpReceive struct{ tag, ignored, source, context uint64 }

const anyAddress = math.MaxUint64

// The classes of libfabric's objects, which begin with their class and their owner's pointer.
const fabricEndpoint, fabricSharedReceiver = 3, 6

// findTCPProvider follows MPIDI_OFI_global to the endpoint, whose address it has twice, for sending and for receiving.
// Intel MPI keeps that pair one step away.
func (m *mpich) findTCPProvider() *tcpProvider {
	const globalLength, contextLength, maxContexts = 1024, 72, 1024
	for _, place := range m.fabricPlaces() {
		global := m.read(place+m.library.Bias, globalLength)
		holders := []block{global}
		for at := 0; at < len(global) && m.isIntel(); at += 8 {
			// A count of contexts follows the pointer to them.
			if count := global.int(at + 8); isPointer(global.word(at)) && count > 0 && count <= maxContexts {
				holders = append(holders, m.read(global.word(at), contextLength))
			}
		}
		for _, b := range holders {
			for at := 0; at < len(b); at += 8 {
				if endpoint := b.word(at); isPointer(endpoint) && endpoint == b.word(at+8) && m.word(endpoint) == fabricEndpoint {
					return openTCPProvider(m.memory, endpoint, m.commLayout().worldSize)
				}
			}
		}
	}
	return nil
}

// fabricPlaces returns the places where MPIDI_OFI_global may be. A library with several transports calls
// the chosen one through a table, which begins with the function that sends.
func (m *mpich) fabricPlaces() []uint64 {
	const maxTables = 3
	places, tables := m.code.places("MPIDI_OFI_global", "PMPI_Iprobe"), 0
	var first []uint64
	for i := 0; len(places) > 1 && !m.isIntel() && i < len(places) && tables < maxTables; i++ {
		if table := m.word(places[i]+m.library.Bias) - m.library.Bias; m.code.isIn(elf.PF_W, table) {
			if send := m.word(table+m.library.Bias) - m.library.Bias; m.code.isIn(elf.PF_X, send) {
				first, tables = append(first, m.code.usedBy(function{send, guessedLength})...), tables+1
			}
		}
	}
	return append(first, places...)
}

func openTCPProvider(m *memory, endpoint uint64, ranks int) *tcpProvider {
	const (
		from, to                    = 256, 512 // the provider's fields follow those that all endpoints have
		ownerAt, anyQueueAt, listAt = 8, 104, 120
	)
	for at := uint64(from); at < to; at += 8 {
		if receiver := m.word(endpoint + at); m.word(receiver) == fabricSharedReceiver && m.word(receiver+ownerAt) == endpoint {
			return &tcpProvider{memory: m, queues: append([]uint64{m.word(receiver + anyQueueAt)}, queuesBySource(m, receiver+listAt, ranks)...)}
		}
	}
	return nil
}

// queuesBySource returns the heads of the queues that are not empty. They are kept in chunks, each a head and a tail.
func queuesBySource(m *memory, chunks uint64, ranks int) (heads []uint64) {
	const perChunk, maxSources = 1024, 16 << 10
	list := m.word(chunks)
	for source := range uint64(min(ranks, maxSources)) {
		if source%perChunk == 0 {
			list = m.word(chunks + 8*(source/perChunk))
		}
		if head := m.word(list + 16*(source%perChunk)); list != 0 && isPointer(head) {
			heads = append(heads, head)
		}
	}
	return heads
}

// receiveOf returns the queued receive whose context lies in a request.
func (p *tcpProvider) receiveOf(r mpichRequest) (tcpReceive, bool) {
	const (
		tagAt, ignoredAt, sourceAt, flagsAt, contextAt, length = 136, 144, 152, 160, 176, 184
		isTaggedReceive                                        = 1<<10 | 1<<3
		wantsCompletion                                        = 1 << 24
		maxEntries                                             = 4096
	)
	for i := 0; p != nil && i < maxEntries; i++ {
		for i == len(p.entries) && len(p.queues) > 0 {
			e := p.read(p.queues[0], length)
			if e.word(flagsAt)&^wantsCompletion != isTaggedReceive {
				p.queues = p.queues[1:]
				continue
			}
			p.queues[0] = e.word(0)
			p.entries = append(p.entries, tcpReceive{e.word(tagAt), e.word(ignoredAt), e.word(sourceAt), e.word(contextAt)})
		}
		if i == len(p.entries) {
			break
		}
		if p.entries[i].context-r.address < uint64(len(r.block)) {
			return p.entries[i], true
		}
	}
	return tcpReceive{}, false
}
