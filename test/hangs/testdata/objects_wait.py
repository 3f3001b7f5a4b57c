import os

from mpi4py import MPI

world = MPI.COMM_WORLD
me = world.rank
half = world.Split(me % 2, -me)
requests = [
    MPI.REQUEST_NULL,
    world.Irecv(bytearray(3), (me + 1) % 4, 10 + me),
    half.Irecv(bytearray(5), me // 2, 20 + me),
]
os.write(1, b"waiting %d\n" % os.getpid())
MPI.Request.Waitall(requests)
