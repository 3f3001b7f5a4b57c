"""Usage: faults.py FAULT RANK. That rank fails while the others wait in MPI, as in ranks.h."""
import ctypes
import os
import sys

from mpi4py import MPI

ARRIVED, NEVER = 1, 2
world, fault, origin = MPI.COMM_WORLD, sys.argv[1], int(sys.argv[2])

with open(f"pid.{world.rank}", "w") as mark:
    print(os.getpid(), file=mark)
if world.rank != origin:
    world.Sendrecv(bytearray(1), origin, ARRIVED, bytearray(1), origin, NEVER)
for sender in set(range(world.size)) - {origin}:
    world.Recv(bytearray(1), sender, ARRIVED)

if fault == "segv":
    ctypes.string_at(0)
# Under "python -m mpi4py" this becomes MPI_Abort.
raise ValueError("the mesh is tangled")
