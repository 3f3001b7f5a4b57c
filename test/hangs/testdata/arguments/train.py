"""Each rank hangs in a call of its own. A comment before the call states its true arguments."""
import array
import os

from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.Get_rank()
half = world.Split(rank % 2, rank)
weights = array.array("d", range(24))
os.write(1, b"ready %d\n" % os.getpid())
if rank == 0:
    # 0: MPI_Mprobe receive peer=1 tag=70 comm=world
    world.recv(source=rank + 1, tag=70)
elif rank == 1:
    # 1: MPI_Recv receive peer=2 tag=71 count=24 type=MPI_DOUBLE comm=half
    half.Recv(weights, source=2, tag=71)
elif rank == 2:
    # 2: MPI_Ssend send peer=3 tag=72 type=MPI_BYTE comm=world
    world.ssend({"loss": 0.5}, dest=3, tag=72)
elif rank == 3:
    # 3: MPI_Allreduce collective count=24 type=MPI_DOUBLE comm=world
    world.Allreduce(MPI.IN_PLACE, weights)
elif rank == 4:
    # 4: MPI_Barrier collective comm=half
    half.barrier()
elif rank == 5:
    # 5: MPI_Waitall receive peer=0 tag=73 comm=world receive peer=1 tag=73 comm=world
    MPI.Request.Waitall([world.Irecv(weights, source=n, tag=73) for n in range(2)])
print("returned")
