"""Installed as `torch`, it makes a rank of the collective test break or hang while it starts."""

import os
import time

print(
    f"rank {os.environ['RANK']} has {os.environ['NCCL_IB_HCA']} and meets at"
    f" {os.environ['MASTER_ADDR']}",
    flush=True,
)
if os.environ["RANK"] == os.environ.get("BROKEN_RANK"):
    time.sleep(1)
    raise ImportError("libcuda.so.1: cannot open shared object file")
time.sleep(3600)
