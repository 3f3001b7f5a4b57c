package mpiobject

// The fields of a group and of a process, which are checked against MPI_COMM_WORLD and MPI_COMM_SELF.
const (
	groupSize, groupRank, groupProcesses, groupFlags, groupLength = 16, 20, 32, 40, 48
	groupIsDense                                                  = 4

	processName = 40 // a job and a rank in it
)

// The flags of a communicator.
const (
	commIsInter     = 1
	commIsIntrinsic = 4
	commHasOneIndex = 0x10000 // since version 5, in which sessions make communicators without it
)

// openMPICommLayout has the offsets of a communicator's fields, and what the world says of this process.
type openMPICommLayout struct {
	index  int // followed by the rank and the flags
	groups int // the local one, followed by the remote one
	length int

	flags      uint32 // of the world
	group      uint64 // of the world
	job        uint32
	rank, size int
}

func (o *openMPI) findCommLayout() *openMPICommLayout {
	const length = 384 // the predefined ones are padded to more
	world, self := o.read(o.address("ompi_mpi_comm_world"), length), o.read(o.address("ompi_mpi_comm_self"), length)
	name := o.read(o.word(o.address("ompi_proc_local_proc"))+processName, 8)
	if world == nil || self == nil || name == nil {
		return nil
	}
	l := &openMPICommLayout{job: name.uint32(0), rank: name.int(4)}
	for at := 8; at+16 <= length && l.groups == 0; at += 8 {
		if g := world.word(at); isPointer(g) && g == world.word(at+8) && g != self.word(at) && self.word(at) == self.word(at+8) && o.isA(g, "ompi_group_t") {
			l.groups, l.group, l.length = at, g, at+16
		}
	}
	// The search runs backwards, since the groups follow closely.
	for at := l.groups - 12; at > 0 && l.index == 0; at -= 4 {
		if world.int(at) == 0 && self.int(at) == 1 && world.int(at+4) == l.rank && self.int(at+4) == 0 &&
			world.uint32(at+8)&self.uint32(at+8)&(commIsInter|commIsIntrinsic) == commIsIntrinsic {
			l.index, l.flags = at, world.uint32(at+8)
		}
	}
	all, own := o.read(l.group, groupLength), o.read(self.word(l.groups), groupLength)
	l.size = all.int(groupSize)
	if l.index == 0 || l.rank < 0 || l.rank >= l.size || l.size > maxRanks || all.int(groupRank) != l.rank ||
		own.int(groupSize) != 1 || o.word(own.word(groupProcesses)) != o.word(o.address("ompi_proc_local_proc")) {
		return nil
	}
	return l
}

func (o *openMPI) communicator(handle uint64) *communicator {
	c, known := o.communicators[handle]
	if !known {
		c = o.readCommunicator(handle)
		o.communicators[handle] = c
	}
	return c
}

func (o *openMPI) readCommunicator(handle uint64) *communicator {
	if !o.isA(handle, "ompi_communicator_t") {
		return nil
	}
	l := o.commLayout()
	if l == nil {
		return nil
	}
	object := o.read(handle, l.length)
	index, flags, remote := object.int(l.index), object.uint32(l.index+8), object.word(l.groups+8)
	if o.element("ompi_mpi_communicators", "ompi_mpi_comm_world", index) != handle || !o.isA(remote, "ompi_group_t") {
		return nil
	}
	group := o.read(remote, groupLength)
	c := &communicator{
		handle: handle, match: uint64(index), shared: (flags^l.flags)&commHasOneIndex == 0,
		inter: flags&commIsInter != 0, size: group.int(groupSize),
	}
	switch {
	case c.size < 1 || c.size > maxRanks || c.inter == (remote == object.word(l.groups)):
		return nil
	case remote == l.group:
		c.worldRank = func(rank int) (int, bool) { return rank, true }
	case group.uint32(groupFlags)&groupIsDense != 0:
		c.worldRank = func(rank int) (int, bool) {
			return o.worldRankOf(o.word(group.word(groupProcesses) + 8*uint64(rank)))
		}
	}
	c.confirm(object.int(l.index+4), l.rank)
	return c
}

// worldRankOf fails for a process of another job. Until a process is first used, a group has its name in
// place of a pointer: a set bit, 15 bits of the job's low half, its high half, and the rank.
func (o *openMPI) worldRankOf(process uint64) (int, bool) {
	l := o.commLayout()
	job, rank := uint32(process)&0xffff0000|uint32(process)&0xffff>>1, int(process>>32)
	if process&1 == 0 {
		if !o.isA(process, "ompi_proc_t") {
			return 0, false
		}
		name := o.read(process+processName, 8)
		job, rank = name.uint32(0), name.int(4)
	}
	return rank, job == l.job && rank >= 0 && rank < l.size
}
