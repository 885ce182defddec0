"""Times what the gateway adds to a request beside LiteLLM's proxy and nginx, and holds 256 streams.

It exits with 1 if it misses a target.
"""

import argparse
import http.client
import json
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.gateway.stand_in import MESSAGE, USAGE, Engine, units_on_loopback
from tests.speed import gateway_peers, gateway_streams
from tests.speed.setting import must_pass, serving_cluster
from tests.support.harness import wait_for

MODEL = "tiny"
TARGET = 3  # LiteLLM's added time over ours
PAGE_MS = 150  # the median during the streams
GROWTH_MB = 5
ROUNDS = 20
WARM_UP = 30
WORDS = "the of and to in is that for it with as was on be by this"  # one token each
_in_lab = ExitStack()


def start_engine(lab):
    """Runs where the nodes are, and returns the engine's port."""
    return Engine(records=False).port


def lead_to_engine(lab):
    _in_lab.enter_context(units_on_loopback())


def body_of(turns, words):
    chance = random.Random(0)
    messages = [
        {
            "role": ("user", "assistant")[turn % 2],
            "content": " ".join(chance.choices(WORDS.split(), k=words)),
        }
        for turn in range(turns)
    ]
    return json.dumps({"model": MODEL, "messages": messages}).encode()


def time_requests(port, key, body, count):
    """Returns the milliseconds of each, sent one after another on one connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.connect()
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    times = []
    for _ in range(count):
        began = time.perf_counter()
        connection.request("POST", "/v1/chat/completions", body, headers)
        answer = connection.getresponse().read()
        times.append(1000 * (time.perf_counter() - began))
        assert MESSAGE["content"].encode() in answer, answer
    connection.close()
    return times


def added_ms(servers, body, each_round):
    """Returns each server's median less the engine's own. They take turns, to share any noise."""
    times = {name: [] for name in servers}
    for port, key in servers.values():
        time_requests(port, key, body, WARM_UP)
    for _ in range(ROUNDS):
        for name, (port, key) in servers.items():
            time.sleep(0.1)  # for what the last one does after it has answered
            times[name] += time_requests(port, key, body, each_round)
    alone = statistics.median(times.pop("engine"))
    return {name: round(statistics.median(found) - alone, 3) for name, found in times.items()}


def counted(panel):
    rows = panel.cli("usage")[1]["usage"]
    return [sum(row[name] for row in rows) for name in ("requests", "completion_tokens")]


def measure(setting, folder, commands, arguments):
    panel = setting.panel
    engine = setting.in_lab(start_engine)
    recipe = folder / f"{MODEL}.yaml"
    recipe.write_text("model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n")
    must_pass(panel, "recipe", "add", recipe)
    must_pass(panel, "launch", "lab", MODEL, "--nodes", "spark3", "--set", f"port={engine}")
    must_pass(panel, "alias", "default", MODEL)
    setting.in_lab(lead_to_engine)
    made = panel.api("POST", "tokens", json={"name": "benchmark", "inference": True}).json()
    limits = {"max_requests": 1000, "daily_tokens": 10**9}
    panel.api("PATCH", f"tokens/{made['id']}", json=limits).raise_for_status()
    bodies = {"small": body_of(1, 10), "long": body_of(25, 2000)}
    each_round = arguments.requests // ROUNDS
    with (
        gateway_peers.litellm(commands[0], folder, MODEL, engine) as litellm,
        gateway_peers.nginx(commands[1], folder, engine) as nginx,
    ):
        servers = {
            "engine": (engine, ""),
            "patchbay": (panel.port, made["secret"]),
            "litellm": (litellm, gateway_peers.LITELLM_KEY),
            "nginx": (nginx, ""),
        }
        added = {name: added_ms(servers, body, each_round) for name, body in bodies.items()}
    [session] = setting.in_panel("gather", 1)
    load = gateway_streams.hold(panel, made["secret"], "default", session, arguments.seconds)
    plain = len(bodies) * (WARM_UP + ROUNDS * each_round)
    sent = [plain + load["streams"], plain * USAGE["completion_tokens"] + load["tokens"]]
    wait_for(lambda: counted(panel) == sent, "every request and token to be counted", seconds=10)
    ratios = {name: round(ms["litellm"] / ms["patchbay"], 1) for name, ms in added.items()}
    versions = {"litellm": gateway_peers.LITELLM_VERSION}
    summary = {"ratio": min(ratios.values()), "ratios": ratios, "added_ms": added}
    return summary | {"load": load, "versions": versions}


def report(found):
    print(f"{'Median ms added':22}{'Patchbay':>10}{'LiteLLM':>10}{'nginx':>10}{'ratio':>8}")
    for name, title in (("small", "A small body"), ("long", "50,000 tokens")):
        times = "".join(f"{ms:10.2f}" for ms in found["added_ms"][name].values())
        print(f"{title:22}{times}{found['ratios'][name]:8.1f}")
    for name, value in found["load"].items():
        print(f"{name.replace('_', ' '):30}{value:>10}")


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark gateway", description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--requests", type=int, default=1000, help="to each server, of each size")
    parser.add_argument("--seconds", type=int, default=30, help="for which the streams run")
    arguments = parser.parse_args()
    nginx = gateway_peers.find_nginx()
    commands = gateway_peers.install_litellm(), nginx
    with serving_cluster(4) as setting, tempfile.TemporaryDirectory() as folder:
        found = measure(setting, Path(folder), commands, arguments)
    print(json.dumps(found)) if arguments.json else report(found)
    load = found["load"]
    growth = load["memory_mb_at_the_end"] - load["memory_mb_after_a_quarter"]
    holds = not load["tokens_lost"] and growth <= GROWTH_MB and load["page_ms_median"] <= PAGE_MS
    return int(not (holds and found["ratio"] >= TARGET))


if __name__ == "__main__":
    sys.exit(main())
