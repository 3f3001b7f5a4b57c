"""Workers on gloo that hang in the way that the first argument names. Rank 1 is to blame."""
import atexit
import datetime
import os
import signal
import sys
import time

import torch
import torch.distributed as dist

case = sys.argv[1]
rank = int(os.environ.get("RANK") or os.environ["SLURM_PROCID"])
size = int(os.environ.get("WORLD_SIZE") or os.environ["SLURM_NTASKS"])
timeout = datetime.timedelta(seconds=int(os.environ.get("GIVE_UP", 1800)))


def ready():
    with open(f"ready.{rank}.new", "w") as f:
        f.write(str(os.getpid()))
    os.rename(f"ready.{rank}.new", f"ready.{rank}")


def load_batch():
    ready()
    time.sleep(3600)


def meet(call):
    if rank == 1:
        load_batch()
    ready()
    call()


def dump():
    """Does for gloo what NCCL's watchdog does by itself."""
    with open(os.environ["TORCH_FR_DUMP_TEMP_FILE"] + str(rank), "wb") as f:
        f.write(torch._C._distributed_c10d._dump_fr_trace())


def dump_and_die(number, _):
    dump()
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def join():
    dist.init_process_group("gloo", rank=rank, world_size=size)


class Shards(torch.utils.data.Dataset):
    def __len__(self):
        return 64

    def __getitem__(self, index):
        if rank == 1:
            time.sleep(3600)
        return torch.ones(1)


if case == "init":
    meet(join)
join()
x = torch.ones(size)
group = dist.new_group(timeout=timeout) if "GIVE_UP" in os.environ else None
if "TORCH_FR_DUMP_TEMP_FILE" in os.environ:
    atexit.register(dump)
    signal.signal(signal.SIGTERM, dump_and_die if rank == 1 else signal.SIG_IGN)
    # These take sequence numbers on two of the ranks only.
    if rank < 2:
        dist.recv(x, src=0, group=group) if rank else dist.send(x, dst=1, group=group)
dist.barrier()
dist.all_reduce(x, group=group)
if case == "all_reduce":
    meet(lambda: dist.all_reduce(x, group=group))
elif case == "barrier":
    meet(dist.barrier)
elif case == "monitored_barrier":
    meet(lambda: dist.monitored_barrier(timeout=timeout))
elif case == "all_gather_object":
    meet(lambda: dist.all_gather_object([None] * size, rank))
elif case == "async":
    meet(lambda: dist.all_reduce(x, async_op=True).wait())
elif case == "recv":
    meet(lambda: dist.recv(x, src=1) if rank == 0 else dist.send(x, dst=1))
elif case == "new_group":
    meet(dist.new_group)
elif case == "backward":
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(size, 1))
    meet(model(x).sum().backward)
elif case == "ddp":
    torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(size, 1))  # the first imports much
    meet(lambda: torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(size, 1)))
elif case == "differ":
    ready()
    dist.broadcast(x, src=0, group=group) if rank == 1 else dist.all_reduce(x, group=group)
elif case == "loader":
    batches = iter(torch.utils.data.DataLoader(Shards(), num_workers=2))
    ready()
    dist.all_reduce(next(batches))
