package mpiobject

import "github.com/jobcrash/jobcrash/archive"

// The fields of an ompi_request_t, which are checked against MPI_REQUEST_NULL, and the values that they take.
const (
	ompiType, ompiComplete, ompiState, ompiPersistent, ompiFree, ompiComm, ompiLength = 56, 88, 96, 100, 120, 152, 160

	ompiTransfer, ompiCollective, ompiNull = 0, 4, 5
	ompiCompleted                          = 1
	ompiInactive, ompiActive               = 1, 2
)

func (o *openMPI) request(handle uint64) (transfer, State) {
	null := o.address("ompi_request_null")
	if handle == null && null != 0 {
		return transfer{}, Finished
	}
	if !o.isA(handle, "ompi_request_t") {
		return transfer{}, Unreadable
	}
	r, model := o.read(handle, ompiLength), o.read(null, ompiLength)
	if model.int(ompiType) != ompiNull || model.word(ompiComplete) != ompiCompleted || model.int(ompiState) != ompiInactive ||
		model.word(ompiComm) != o.address("ompi_mpi_comm_world") {
		return transfer{}, Unreadable
	}
	state, kind := r.int(ompiState), r.int(ompiType)
	if state == ompiInactive || state == ompiActive && r.word(ompiComplete) == ompiCompleted {
		return transfer{}, Finished
	}
	if state != ompiActive || kind != ompiTransfer && kind != ompiCollective {
		return transfer{}, Unreadable
	}
	t := transfer{comm: o.communicator(r.word(ompiComm))}
	switch {
	case t.comm == nil:
	case kind == ompiCollective:
		t.kind = archive.Collective
	case o.isA(handle, "mca_pml_base_request_t"):
		o.readBaseRequest(handle, &t)
	case r[ompiPersistent] == 1:
		// UCX's persistent request is followed by the one that carries it out.
		if started := o.word(handle + ompiLength); o.isA(started, "ompi_request_t") {
			o.readUCXRequest(started, &t)
		}
	default:
		o.readUCXRequest(handle, &t)
	}
	if t.kind == "" {
		return transfer{}, Unreadable
	}
	return t, Pending
}

// readBaseRequest reads a request of ob1. What it wants lies at the two ends of the object, whose class gives its size.
func (o *openMPI) readBaseRequest(handle uint64, t *transfer) {
	const (
		kindAt, commAt, datatypeAt                = ompiLength + 8, ompiLength + 16, ompiLength + 24
		countFromEnd, peerFromEnd, processFromEnd = 32, 24, 16
		send, receive                             = 1, 2
	)
	end := int(min(o.word(o.address("mca_pml_base_request_t_class")+classSize), pageSize))
	r := o.read(handle, end)
	peer, tag, count := r.int(end-peerFromEnd), r.int(end-peerFromEnd+4), int64(r.word(end-countFromEnd))
	switch {
	case r.word(commAt) != t.comm.handle:
		return
	case r.int(kindAt) == send && o.isA(handle, "mca_pml_base_send_request_t"):
		t.kind = archive.Send
	case r.int(kindAt) == receive && o.isA(handle, "mca_pml_base_recv_request_t"):
		t.kind = archive.Receive
	default:
		return
	}
	// The peer is there twice, as a rank and as a process.
	named, ok := t.comm.translate(peer)
	if found, isKnown := o.worldRankOf(r.word(end - processFromEnd)); peer != archive.Any && (!ok || !isKnown || found != named) {
		return
	}
	t.envelope = &envelope{peer, tag}
	if name, ok := o.datatype(r.word(datatypeAt)); ok && count >= 0 {
		t.count, t.datatype = &count, name
	}
}

// readUCXRequest reads a receive. Open MPI gives UCX a tag of 24 bits, a source of 20 and a context of 20.
func (o *openMPI) readUCXRequest(handle uint64, t *transfer) {
	const (
		tagShift, sourceShift = 40, 20
		tagBits, sourceBits   = (1<<23 - 1) << tagShift, (1<<20 - 1) << sourceShift
	)
	component, _ := o.space.Find(o.word(handle + ompiFree))
	r, ok := readUCXReceive(o.memory, o.space, component, handle, 0)
	anyTag, anySource := r.ignored&tagBits == tagBits, r.ignored&sourceBits == sourceBits
	if ok && r.tag&(1<<sourceShift-1) == t.comm.match && r.ignored == only(anyTag, tagBits)|only(anySource, sourceBits) {
		t.kind = archive.Receive
		t.envelope = &envelope{orAny(anySource, r.tag&sourceBits>>sourceShift), orAny(anyTag, r.tag>>tagShift)}
	}
}
