"""What a simulated engine's work leaves behind: its metrics, and traffic on its ranks' RDMA counters."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tasks.demo.engines import Server

SERVED = '"POST /v1/'
TOKENS_AN_ANSWER = 20
WORDS_AN_ANSWER = 250_000  # the counters are in units of four bytes


def note(server: "Server", group: list["Server"]) -> None:
    for rank in group if len(group) > 1 else ():
        for interface in rank.unit.kernel.interfaces.values():
            if interface.function and interface.function.rdma in rank.container.env.get(
                "NCCL_IB_HCA", ""
            ):
                interface.counters.update(
                    port_xmit_data=WORDS_AN_ANSWER, port_rcv_data=WORDS_AN_ANSWER
                )


def metrics(server: "Server") -> str:
    tokens = TOKENS_AN_ANSWER * sum(SERVED in line for line in server.container.log)
    if server.is_llama:
        return (
            f"llamacpp:tokens_predicted_total {tokens}\nllamacpp:requests_processing"
            " 0\nllamacpp:requests_deferred 0\n"
        )
    values = {
        "generation_tokens_total": tokens,
        "num_requests_running": 0,
        "num_requests_waiting": 0,
    }
    return "".join(
        f"vllm:{name} {value}\n" for name, value in (values | {"kv_cache_usage_perc": 0}).items()
    )
