"""Writes gloo_0 and gloo_1 under "torchrun --nproc_per_node=2". Rank 1 never comes to the last all_reduce."""
import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, x = dist.get_rank(), torch.ones(2, 3)
dist.recv(x, src=0) if rank else dist.send(x, dst=1)
dist.barrier()
if rank == 0:
    dist.all_reduce(x, async_op=True)
while rank and not os.path.exists("gloo_0"):
    pass
with open(f"gloo_{rank}", "wb") as f:
    f.write(torch._C._distributed_c10d._dump_fr_trace())
os._exit(0)
