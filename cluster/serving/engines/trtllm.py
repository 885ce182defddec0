"""The TensorRT-LLM engine, whose ranks are started by Open MPI.

mpirun expects SSH, but no container may hold a key to a node. So each worker waits for one command,
which must come with this launch's token, and runs it with its own settings.
"""

import shlex

from cluster.serving.engines.base import (
    COMPILE_CACHES,
    OFFLINE,
    Engine,
    Part,
    Seat,
    Weights,
    block,
    model_after,
    on_hub,
    refuse_data_parallel,
)
from cluster.serving.shell import Command

RELAY_AT = "/etc/patchbay/mpi_relay.py"
RELAY = """import hmac, os, socket, sys

verb, port, host, *words = sys.argv[1:]
token = os.environ["PATCHBAY_RELAY_TOKEN"].encode()
if verb == "call":
    with socket.create_connection((host, int(port))) as worker:
        worker.sendall(token + " ".join(words).encode())
        worker.shutdown(socket.SHUT_WR)
        worker.recv(1)  # until the command ends
    sys.exit()
with socket.create_server((host, int(port))) as server:
    while True:
        caller, _ = server.accept()
        caller.settimeout(10)
        try:
            message = caller.makefile("rb").read(1 << 20)
        except OSError:
            message = b""
        if hmac.compare_digest(message[: len(token)], token):
            break
        caller.close()
caller.set_inheritable(True)
os.execvp("sh", ["sh", "-c", message[len(token) :]])
"""


def _spelled(*names: str) -> dict[str, tuple[str, ...]]:
    return {name: (f"--{name}",) for name in names}


class TensorRtLlm(Engine):
    launches = True
    default_image = "nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc13"
    _fraction = ("--kv_cache_free_gpu_memory_fraction", "--free_gpu_memory_fraction")
    flags = {
        "tensor_parallel": ("--tp_size", "--tensor_parallel_size"),
        "pipeline_parallel": ("--pp_size", "--pipeline_parallel_size"),
        "expert_parallel": ("--ep_size", "--moe_expert_parallel_size"),
        "revision": ("--revision", "--hf_revision"),
        **dict.fromkeys(("max_seq_len", "max_model_len"), ("--max_seq_len",)),
        **dict.fromkeys(("max_batch_size", "max_num_seqs"), ("--max_batch_size",)),
        **dict.fromkeys(("max_num_tokens", "max_num_batched_tokens"), ("--max_num_tokens",)),
        **dict.fromkeys(
            ("kv_cache_free_gpu_memory_fraction", "free_gpu_memory_fraction"), _fraction
        ),
        **_spelled(
            "host",
            "port",
            "backend",
            "tokenizer",
            "served_model_name",
            "kv_cache_dtype",
            "chat_template",
            "reasoning_parser",
            "tool_parser",
            "extra_llm_api_options",
        ),
    }
    switches = _spelled("trust_remote_code", "enable_chunked_prefill")
    meeting_ports = (25100,)
    own_secrets = ("PATCHBAY_RELAY_TOKEN",)
    env = COMPILE_CACHES
    offline_env = OFFLINE

    def generate(self, model: str) -> Command:
        return Command(()).plus("trtllm-serve", model)

    def refusal(self, command: Command, nodes: int) -> tuple[str, str] | None:
        refusal = refuse_data_parallel(self, command, nodes)
        starts_mpi = {"mpirun", "mpiexec", "trtllm-llmapi-launch"} & {*command.values}
        if nodes > 1 and starts_mpi and not refusal:
            fix = "Begin it with trtllm-serve: Patchbay adds mpirun."
            return "The command starts MPI itself.", fix
        return refusal

    def part(self, command: Command, seat: Seat) -> Part:
        if seat.nodes == 1:
            return Part(command)
        port = seat.meeting_ports[0]
        files = {RELAY_AT: RELAY}
        programs = ("python3", "mpirun", "trtllm-llmapi-launch")
        # mpirun gives every rank its own OMPI_MCA_*, so these name subnets and not the first node's
        # interface.
        env = dict.fromkeys(
            ("OMPI_MCA_btl_tcp_if_include", "OMPI_MCA_oob_tcp_if_include"), seat.network
        )
        if seat.rank:
            wait = Command(()).plus("python3", RELAY_AT, "wait", port, seat.address)
            return Part(wait, env, files, programs=programs, gate=port, private=(block(port),))
        mpirun = (
            "mpirun --allow-run-as-root --leave-session-attached --bind-to none"
            f" --mca plm_rsh_agent 'python3 {RELAY_AT} call {port}' --mca plm_rsh_no_tree_spawn 1"
            f" -np {seat.nodes} -H {','.join(seat.addresses)} trtllm-llmapi-launch"
        )
        command = command.behind(*shlex.split(mpirun))
        return Part(command, env, files, programs=programs, turn=1)

    def weights(self, command: Command, model: str) -> list[Weights]:
        words = [word for word in command.words if word.value != "serve"]
        main = model_after(words, ".*trtllm-serve") or model
        tokenizer = on_hub(command.get("--tokenizer"), form="tokenizer")
        return [Weights(main, command.get(*self.flags["revision"]) or "", form="hf"), *tokenizer]


ENGINE = TensorRtLlm("trtllm", "TensorRT-LLM", "trtllm-serve", ("tensorrt-llm",))
