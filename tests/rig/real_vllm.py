"""By hand: launches a CPU build of vLLM on two rig nodes, and asks every route in its own table
without the key.

    python -m tests.rig.real_vllm VENV CACHE

VENV holds vLLM. CACHE is a Hugging Face cache with the model, which goes to the first node only. It
needs root, 15 GB of disk and 10 GB of memory.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rig.control import Rig
from tests.rig.test_serving import ENGINES, add_recipes, ask, connects
from tests.support.harness import Panel

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECIPE = f"""
model: {MODEL}
container: rig/vllm
command: vllm serve {{model}} -pp 2 --max-model-len 1024 -cc.mode=2 -cc.backend=eager
env:
  VLLM_NO_USAGE_STATS: 1
  OMP_NUM_THREADS: 1
  VLLM_CPU_KVCACHE_SPACE: 1
  VLLM_CPU_OMP_THREADS_BIND: nobind
"""
PROGRAM = '#!/bin/sh\nexec python3 -m vllm.entrypoints.cli.main "$@"\n'
ADD_PROGRAM = r"""
docker create --name base rig/torch none >/dev/null; cat >/usr/local/bin/vllm; chmod +x /usr/local/bin/vllm
tar -c /usr/local/bin/vllm | docker cp - base:/
docker commit base rig/vllm; docker rm base
"""
REQUESTS = """
import http.client, json, sys
address, routes, headers = json.load(sys.stdin)
statuses = {}
for method, path in routes:
    connection = http.client.HTTPConnection(address, timeout=60)
    connection.request(method, path, "{}" if method == "POST" else None, {"Content-Type": "application/json"} | headers)
    statuses[f"{method} {path}"] = connection.getresponse().status
print(json.dumps(statuses))
"""


def fill(rig, venv, cache):
    with subprocess.Popen(
        [ENGINES / "pack-torch-image", venv, "/bin/sh", "/usr/bin/lscpu", "/usr/bin/uname"],
        stdout=-1,
    ) as packing:
        rig.sh(1, "docker import - rig/torch", stdin=packing.stdout)
    rig.sh(1, ADD_PROGRAM, stdin=PROGRAM)
    with subprocess.Popen(["tar", "-C", cache, "-c", "hub"], stdout=-1) as tar:
        unpack = "mkdir -p .cache/huggingface; tar -C .cache/huggingface -x; chown -R spark: .cache"
        rig.sh(1, f"cd ~spark; {unpack}", stdin=tar.stdout)


def route_table(rig):
    """Each method and path, as vLLM logs them when it starts."""
    log = rig.sh(1, "docker logs patchbay-smol-rank0 2>&1")
    rows = re.findall(r"Route: (\S+), Methods: ([A-Z, ]+)", log)
    return [
        (method, re.sub(r"\{.*?\}", "x", path))
        for path, methods in rows
        for method in methods.split(", ")
    ]


def main(venv, cache):
    rig, folder = Rig(f"vllm-{os.getpid()}"), Path(tempfile.mkdtemp())
    try:
        fill(rig.up(3, "ring"), venv, cache)
        with Panel(folder / "home", prefix=[*rig.prefix, "ctl"]) as panel:
            rig.enrol(panel)
            assert panel.cli("apply", "lab", "--yes")[0] == 0
            add_recipes(panel, folder, smol=RECIPE)
            with panel.spawn(
                "launch", "lab", "smol", "--nodes", "spark1,spark2", "--json", stderr=None
            ) as launch:
                launched = json.load(launch.stdout)
            assert launch.returncode == 0, launched["results"]
        # The panel is down from here on.
        print("Answer:", ask(rig, launched["endpoint"], launched["api_key"]).strip())
        routes, address = route_table(rig), launched["endpoint"].split("/")[2]
        outside = json.loads(
            rig("ctl", sys.executable, "-c", REQUESTS, stdin=json.dumps([address, routes, {}]))
        )
        inside = json.loads(
            rig(
                "root",
                1,
                "python3",
                "-c",
                REQUESTS,
                stdin=json.dumps(["127.0.0.1:28000", routes, {}]),
            )
        )
        unrefused = {route: status for route, status in outside.items() if status != 401}
        print(
            f"Of {len(outside)} routes, the engine itself leaves open:",
            [r for r, s in inside.items() if s != 401],
        )
        print("The endpoint leaves open:", unrefused)
        assert len(outside) > 10 and {route.split()[1] for route in unrefused} <= {
            "/health",
            "/metrics",
        }
        for node in (1, 2):
            ports = {int(port) for port in re.findall(r":(\d+) ", rig.sh(node, "ss -Hltn"))}
            reached = {port for port in ports if connects(rig, 3, *rig.hosts(node), port)}
            print(f"spark{node} listens on {sorted(ports)}; a third node reaches {sorted(reached)}")
    finally:
        rig("down")


if __name__ == "__main__":
    main(*sys.argv[1:])
