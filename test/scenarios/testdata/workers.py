"""Three workers on gloo. One raises while the others wait for it."""
import torch
import torch.distributed as dist


def step(rank):
    if rank == 1:
        raise ValueError("the loss is not a number")
    dist.all_reduce(torch.ones(1))


dist.init_process_group("gloo")
dist.barrier()
step(dist.get_rank())
