"""The vLLM engine on Ray: Ray's head starts, then its workers, then one server by the head."""

import json
import shlex

from cluster.serving.engines import vllm
from cluster.serving.engines.base import Part, Seat, block, size_of
from cluster.serving.shell import Command

CONFIG = "/root/.config/vllm"
# vLLM copies its own NCCL_* to every worker unless told not to, and a worker's cable may be in its
# other port.
PER_RANK = (
    "NCCL_IB_HCA",
    "NCCL_SOCKET_IFNAME",
    "GLOO_SOCKET_IFNAME",
    "TP_SOCKET_IFNAME",
    "MN_IF_NAME",
    "UCX_NET_DEVICES",
    "OMPI_MCA_btl_tcp_if_include",
    "VLLM_HOST_IP",
    "HF_HUB_OFFLINE",
    "TRANSFORMERS_OFFLINE",
)
# Left to itself, Ray picks most of these at random.
PORT_FLAGS = (
    "--node-manager-port",
    "--object-manager-port",
    "--runtime-env-agent-port",
    "--dashboard-agent-grpc-port",
    "--dashboard-agent-listen-port",
    "--metrics-export-port",
)
FIRST_WORKER_PORT = 20
OBJECT_STORE_BYTES = 2**30  # Ray's default, 30% of memory, would be taken from the model
_AWAIT_NODES = """import ray, sys, time
ray.init()
while sum(node["Alive"] for node in ray.nodes()) < int(sys.argv[1]): time.sleep(1)"""


class VllmOnRay(vllm.Vllm):
    meeting_ports = (26379,)
    port_span = 200
    follows_cables = False
    # A new Ray does not start without one, and an old one ignores it.
    own_secrets = ("RAY_AUTH_TOKEN",)

    def tidy(self, command: Command) -> tuple[Command, list[str]]:
        return super().tidy(command.without(vllm.BACKEND))

    def part(self, command: Command, seat: Seat) -> Part:
        if seat.nodes == 1:
            return Part(command)
        port = seat.meeting_ports[0]
        head = f"{seat.head_address}:{port}"
        private = (block(port, self.port_span),)
        env = {"RAY_ADDRESS": head, "RAY_AUTH_MODE": "token", "RAY_memory_monitor_refresh_ms": "0"}
        # The same address as VLLM_HOST_IP, or vLLM waits for ever for a node that Ray does not
        # know.
        start = Command(()).plus(
            "ray", "start", "--node-ip-address", seat.address, "--disable-usage-stats"
        )
        start = start.plus("--object-store-memory", OBJECT_STORE_BYTES, "--num-cpus", 2)
        for offset, flag in enumerate(PORT_FLAGS, 2):
            start = start.plus(flag, port + offset)
        start = start.plus(
            "--min-worker-port", port + FIRST_WORKER_PORT, "--max-worker-port", private[0][-1]
        )
        if seat.rank:
            worker = start.plus("--address", head, "--block")
            return Part(worker, env, programs=("ray",), turn=1, private=private)
        start = start.plus("--head", "--port", port, "--ray-client-server-port", port + 1)
        start = start.plus("--include-dashboard=false")
        command = command.plus(vllm.BACKEND, "ray")
        if size_of(command, *self.flags["data_parallel"]) > 1:
            command = command.plus(
                "--data-parallel-backend", "ray", "--data-parallel-size-local", 1
            )
        return Part(
            command,
            env | {"VLLM_CONFIG_ROOT": CONFIG},
            files={f"{CONFIG}/ray_non_carry_over_env_vars.json": json.dumps(PER_RANK)},
            prelude=(start.text, shlex.join(["python3", "-c", _AWAIT_NODES, str(seat.nodes)])),
            programs=("ray",),
            gate=port,
            private=private,
        )


ENGINE = VllmOnRay("vllm", "vLLM on Ray", vllm.PROGRAM, ("vllm-ray",))
