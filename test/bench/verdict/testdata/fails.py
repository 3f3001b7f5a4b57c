# Every rank prints "ready". Rank 3 raises an error once the file "go" exists, and the others wait for it.
import os
import time

from mpi4py import MPI


def look_up(table):
    return table["depth"]


world = MPI.COMM_WORLD
world.Barrier()
os.write(1, b"ready %d\n" % os.getpid())
if world.rank == 3:
    while not os.path.exists("go"):
        time.sleep(0.01)
    look_up({})
world.Barrier()
