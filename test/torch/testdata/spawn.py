"""Three workers that the program starts by itself. The second never reaches all_reduce."""
import os
import time

import torch
import torch.distributed as dist


def load_batch():
    time.sleep(3600)


def work(rank):
    dist.init_process_group("gloo", rank=rank, world_size=3)
    with open(f"ready.{rank}.new", "w") as f:
        f.write(str(os.getpid()))
    os.rename(f"ready.{rank}.new", f"ready.{rank}")
    if rank == 1:
        load_batch()
    dist.all_reduce(torch.ones(1))


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=3)
