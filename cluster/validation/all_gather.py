"""Runs one rank of the NCCL test, inside the node's own image. It needs only torch there."""

import faulthandler
import json
import os
import time
from datetime import timedelta

ROUNDS = 10
GLOO_BYTES = 1 << 24  # TCP between CPUs proves only that the ranks meet


def report(**facts: object) -> None:
    print("all-gather:", json.dumps(facts), flush=True)


def main() -> None:
    rank, ranks, port, size, seconds = (
        int(os.environ[name])
        for name in ("RANK", "WORLD_SIZE", "MASTER_PORT", "GATHER_BYTES", "GATHER_SECONDS")
    )
    # Ends even inside a stuck collective, and even if the panel has gone.
    faulthandler.dump_traceback_later(seconds, exit=True)
    import torch  # type: ignore[import-not-found]
    from torch import distributed

    timeout = timedelta(seconds=seconds * 0.8)
    has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
    report(
        stage="meeting",
        torch=torch.__version__,
        cuda_build=bool(torch.version.cuda),
        has_nccl=has_nccl,
    )
    store = distributed.TCPStore(os.environ["MASTER_ADDR"], port, ranks, rank == 0, timeout)
    store.set(f"nccl {rank}", str(has_nccl))
    on_gpu = all(store.get(f"nccl {other}") == b"True" for other in range(ranks))
    backend, device = ("nccl", "cuda:0") if on_gpu else ("gloo", "cpu")
    count = (size if on_gpu else min(size, GLOO_BYTES)) // 4 // ranks // 1024 * 1024
    own = torch.full((count,), rank + 1.0, dtype=torch.float32, device=device)
    gathered = torch.zeros(count * ranks, dtype=torch.float32, device=device)
    # torch 2.13 has renamed it.
    all_gather = (
        getattr(distributed, "all_gather_single", None) or distributed.all_gather_into_tensor
    )

    def gather(rounds: int) -> float:
        began = time.perf_counter()
        for _ in range(rounds):
            all_gather(gathered, own)
        if on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - began) / rounds

    report(stage="gathering", backend=backend)
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=ranks, timeout=timeout
    )
    gather(3)
    gathered.zero_()
    took = gather(ROUNDS)
    intact = all(
        float(part.min()) == float(part.max()) == n + 1
        for n, part in enumerate(gathered.chunk(ranks))
    )
    # Bus bandwidth as nccl-tests defines it for an all-gather.
    busbw = 4 * count * (ranks - 1) / took / 1e9
    report(stage="done", asked=size, size=4 * count * ranks, busbw=busbw, intact=intact)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
