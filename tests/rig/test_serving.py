"""Models in real containers: llama.cpp itself, and stand-ins for engines of several ranks."""

import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.control import Rig
from tests.support.harness import Panel, wait_for

ENGINES = Path(__file__).parent / "engines"
KEY = "key-0123456789"
LLAMA = "model: rig/SmolLM2-135M-Instruct-GGUF:Q8_0\nruntime: llama-cpp\ncontainer: rig/llama-cpp\n"
STAND_IN = "model: acme/tiny\nruntime: vllm\ncontainer: rig/stand-in\n"
IMPORT_STAND_IN = r"""
cat >/usr/local/bin/vllm; chmod +x /usr/local/bin/vllm
libraries=$(ldd /usr/bin/python3 /usr/lib/python3.*/lib-dynload/_ctypes.* | grep -o '/[^ :]* ' | sort -u)
tar -ch /usr/local/bin/vllm /usr/bin/python3 /usr/lib/python3.* $libraries | docker import - rig/stand-in
"""
IMPORT_ALL = r"""
cd /usr/local/bin; cat >ray; chmod +x ray; cp ray /usr/lib/python3/dist-packages/ray.py
for name in ggml-rpc-server llama-server dgpp-serve; do cp ray $name; done
tools="/usr/bin/python3 /usr/bin/bash /usr/bin/sh /usr/bin/grep /usr/bin/env"
libraries=$(ldd $tools | grep -o '/[^ :]*' | sort -u)
tar -ch --hard-dereference $PWD/vllm $PWD/ray $PWD/*-server /usr/lib/python3.* /usr/lib/python3/dist-packages/ray.py \
  $libraries | docker import - rig/all
"""
CONNECTS = (
    "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])), 2); print('in')"
)
ASK = """
import json, sys, urllib.request
body = {"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0, "max_tokens": 16}
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + sys.stdin.read()}
request = urllib.request.Request(sys.argv[1] + "/chat/completions", json.dumps(body).encode(), headers)
reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120)
print(json.load(reply)["choices"][0]["message"]["content"])
"""
POST = """
import http.client, sys
for path in sys.argv[2:]:
    connection = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"), timeout=10)
    try:
        connection.request("POST", path, "{}")
        print(connection.getresponse().status)
    except OSError:
        print(0)
"""
# Prints the error of io_uring_setup, keyctl and unshare(CLONE_NEWUSER) in turn, and then starts a
# thread.
CALLS = """
import ctypes, os, threading
libc, x86 = ctypes.CDLL(None, use_errno=True), os.uname().machine == "x86_64"
for call in (425, 1, None), (250 if x86 else 219, 9999, 0), (272 if x86 else 97, 0x10000000, 0):
    print(ctypes.get_errno() if libc.syscall(*call) < 0 else 0)
threading.Thread(target=print, args=["thread"]).start()
"""


def ask(rig, endpoint, key="", check=True):
    """From the management network, as a user would."""
    return rig("ctl", sys.executable, "-c", ASK, endpoint, stdin=key, check=check)


def statuses(rig, url, *paths):
    """What a stranger on the management network gets for a POST to each path; 0 if the port is
    closed.
    """
    return [
        int(word)
        for word in rig("ctl", sys.executable, "-c", POST, url.removesuffix("/v1"), *paths).split()
    ]


def add_recipes(panel, folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.yaml").write_text(text)
    assert panel.cli("recipe", "add", *(folder / f"{name}.yaml" for name in texts))[0] == 0


def install_llama(rig):
    """Puts llama.cpp's image and its small model on the first node."""
    image, cache = subprocess.check_output([ENGINES / "build-llama-image"], text=True).split()
    with open(image) as file:
        rig.sh(1, "docker import - rig/llama-cpp", stdin=file)
    with subprocess.Popen(
        ["tar", "-C", cache, "-c", "hub/models--rig--SmolLM2-135M-Instruct-GGUF"], stdout=-1
    ) as tar:
        rig.sh(
            1,
            "cd ~spark; mkdir -p .cache/huggingface; tar -C .cache/huggingface -x",
            stdin=tar.stdout,
        )


def containers(rig):
    return [
        name
        for node in rig.nodes
        for name in rig.sh(node, "docker ps -a --format '{{.Names}}'").split()
    ]


def failure(report):
    return next(result for result in report["results"] if result["status"] == "fail")


def test_llama_cpp_answers_outlives_the_panel_holds_off_an_apply_and_stops(
    rig, start_panel, tmp_path
):
    rig.up(2, "pair")
    rig("address")
    install_llama(rig)
    panel = start_panel()
    rig.enrol(panel)
    command = (
        "command: env -u LLAMA_API_KEY llama-server -hf {model} --offline --host {host} --port"
        " {port}"
    )
    add_recipes(panel, tmp_path, plain=LLAMA, written=LLAMA + command)

    code, launched = panel.cli("launch", "lab", "plain")
    assert (code, launched["endpoint"]) == (0, "http://10.77.0.11:8000/v1")
    sizes = ("--tokens", 8, "--repeats", 1, "--streams", "1,2", "--prompt-tokens", 32)
    code, measured = panel.cli("bench", "lab", "plain", *sizes)
    assert code == 0 and [figure["median"] > 0 for figure in measured["figures"]] == [True] * 7
    assert measured["setup"]["Image digest"] and measured["setup"]["Model revision"]
    panel.stop()
    assert "Paris" in ask(rig, launched["endpoint"], launched["api_key"])
    assert statuses(rig, launched["endpoint"], "/completion", "/tokenize", "/") == [401] * 3
    assert statuses(rig, "http://10.77.0.11:28000", "/completion") == [0]

    panel.start()
    code, refused = panel.cli("apply", "lab", "--yes", "--fresh")
    assert code != 0 and failure(refused)["check"] == "deployment.running"
    assert panel.cli("apply", "lab", "--yes", "--fresh", "--force")[0] == 0
    assert panel.cli("stop", "lab", "plain")[0] == 0
    assert containers(rig) == []

    code, launched = panel.cli(
        "launch", "lab", "written", "--set", "port=8001", "--set", f"api_key={KEY}"
    )
    assert code == 0 and "Paris" in ask(rig, launched["endpoint"], KEY)
    assert ask(rig, launched["endpoint"], "another-key", check=False) == ""


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    rig = Rig(f"engines-{os.getpid()}")
    try:
        rig.up(3, "ring")
        rig("address")
        for node in rig.nodes:
            rig.sh(node, IMPORT_STAND_IN, stdin=(ENGINES / "stand_in_vllm.py").read_text())
        for node in (1, 2):
            rig.sh(node, IMPORT_ALL, stdin=(ENGINES / "stand_in_others.py").read_text())
        rig.sh(3, "gpasswd -d spark docker")
        with Panel(
            tmp_path_factory.mktemp("engines") / "home", prefix=[*rig.prefix, "ctl"]
        ) as panel:
            rig.enrol(panel)
            yield rig, panel
    finally:
        rig("down")


def pair_of(runtime, more=""):
    fields = "defaults: {tensor_parallel: 2, fault: none}\nenv: {FAULT: '{fault}'}\n"
    return f"model: acme/tiny\nruntime: {runtime}\ncontainer: rig/all\n{fields}{more}"


def leftovers(rig):
    """Containers, units, firewall rules and files."""
    script = (
        "docker ps -a --format '{{.Names}}'; nft list tables | grep patchbay_ || true;"
        "systemctl list-units --all --plain --no-legend '*patchbay-*-rank*';"
        "ls -A /run/patchbay-proxies /run/patchbay-fences ~spark/.local/state/patchbay 2>/dev/null"
        " | grep -e -rank || true"
    )
    return [line for node in rig.nodes for line in rig.sh(node, script).splitlines()]


def connects(rig, node, address, port):
    return rig("root", node, "python3", "-c", CONNECTS, address, port, check=False) == "in\n"


def test_ranks_meet_over_their_cable_and_a_failed_launch_leaves_nothing(ring, tmp_path):
    rig, panel = ring
    group = STAND_IN + "defaults: {tensor_parallel: 2}\nenv: {FAULT: '{fault}'}\n"
    add_recipes(panel, tmp_path, group=group, embedder=STAND_IN + "defaults: {runner: pooling}")

    settings = ("--set", f"api_key={KEY}", "--set", "served_model_name=a 'b' $c")
    code, launched = panel.cli("launch", "lab", "group", "--nodes", "spark3,spark1", *settings)
    assert code == 0 and containers(rig) == ["patchbay-group-rank1", "patchbay-group-rank0"]
    towards_spark3 = rig.links(1)["enp1s0f1np1"][1][0].partition("/")[0]
    assert ask(rig, launched["endpoint"], KEY).strip() == f"met {[towards_spark3]}"
    assert "a 'b' $c" in json.loads(rig.sh(3, "docker inspect patchbay-group-rank0"))[0]["Args"]
    for node in (1, 3):
        called = rig.sh(node, "cat /var/log/docker-argv.log")
        assert "--node-rank" in called and KEY not in called
        assert (
            rig.sh(node, "stat -c %U ~spark/.cache/huggingface/hub/downloaded").strip() == "spark"
        )
    assert statuses(rig, launched["endpoint"], "/invocations") == [401]
    assert rig.sh(3, "cat /proc/sys/vm/drop_caches").strip() == "3"
    called = rig.sh(3, "docker exec -i patchbay-group-rank0 python3", stdin=CALLS).split()
    assert called[0] != str(errno.EPERM) and called[1:] == [
        str(errno.EPERM),
        str(errno.EPERM),
        "thread",
    ]
    assert KEY not in rig.sh(3, "cat /run/patchbay-proxies/*; systemctl show 'key-proxy-*'")
    rig.sh(3, "systemctl kill --signal=KILL key-proxy-patchbay-group-rank0")
    wait_for(lambda: ask(rig, launched["endpoint"], KEY, check=False), "the proxy to come back")
    assert panel.cli("stop", "lab", "group")[0] == 0

    code, died = panel.cli(
        "launch", "lab", "group", "--set", "fault=rank1", "--set", f"api_key={KEY}"
    )
    assert (code, failure(died)["nodes"], leftovers(rig)) == (1, ["spark2"], [])
    assert {"rank 1 starts with key ********", "the stand-in dies as told"} < {
        *failure(died)["summary"].splitlines()
    }

    code, mute = panel.cli("launch", "lab", "group", "--set", "fault=completion")
    assert (code, containers(rig)) == (1, []) and "the engine is dead" in failure(mute)["summary"]

    code, embedder = panel.cli("launch", "lab", "embedder")
    assert code == 0 and any(
        "answered an embedding request" in result["summary"] for result in embedder["results"]
    )
    assert panel.cli("stop", "lab", "embedder")[0] == 0


def test_a_script_that_drops_the_key_and_keeps_its_port_is_closed_all_the_same(ring, tmp_path):
    rig, panel = ring
    command = "command: env -u VLLM_API_KEY /usr/local/bin/vllm --host 0.0.0.0 --port 8000"
    add_recipes(
        panel, tmp_path, scripted=pair_of("vllm", command).replace("tensor_parallel: 2, ", "")
    )

    code, launched = panel.cli("launch", "lab", "scripted", "--nodes", "spark1")
    assert code == 0 and ask(rig, launched["endpoint"], launched["api_key"])
    assert statuses(rig, launched["endpoint"], "/v1/chat/completions") == [401]
    rig.sh(1, "systemctl stop key-proxy-patchbay-scripted-rank0")
    assert statuses(rig, launched["endpoint"], "/v1/chat/completions") == [0]
    assert panel.cli("stop", "lab", "scripted")[0] == 0 and leftovers(rig) == []


def test_ray_starts_in_order_after_its_mod_and_only_members_reach_it(ring, tmp_path):
    rig, panel = ring
    mod = tmp_path / "mods/fix"
    mod.mkdir(parents=True)
    (mod / "run.sh").write_text("python3 -c \"print(open('blob', 'rb').read().hex())\" >/modded")
    (mod / "blob").write_bytes(b"\xff\x00")
    add_recipes(
        panel,
        tmp_path,
        rayed=pair_of("vllm-ray", "mods: [mods/fix]\npre_exec: [echo step >>/modded]"),
    )

    code, launched = panel.cli("launch", "lab", "rayed", "--nodes", "spark1,spark2")
    assert code == 0 and ask(rig, launched["endpoint"], launched["api_key"])
    assert rig.sh(2, "docker exec patchbay-rayed-rank1 grep . /modded").split() == ["ff00", "step"]
    chance = re.search(r"also listening on (\d+)", rig.sh(2, "docker logs patchbay-rayed-rank1"))[1]
    for host, member, port in ((1, 2, 26379), (2, 1, chance)):
        assert connects(rig, member, launched["ranks"][host - 1]["address"], port)
        assert not connects(rig, 3, *rig.hosts(host), port)
        assert connects(rig, 3, *rig.hosts(host), 22)
    assert panel.cli("stop", "lab", "rayed")[0] == 0
    assert leftovers(rig) == []


def test_llamas_head_follows_its_workers_and_may_not_serve_alone(ring, tmp_path):
    rig, panel = ring
    add_recipes(panel, tmp_path, rpc=pair_of("llama-cpp"))
    launch = ("launch", "lab", "rpc", "--nodes", "spark1,spark2")

    code, launched = panel.cli(*launch)
    assert code == 0 and ask(rig, launched["endpoint"], launched["api_key"]).strip() == "1 workers"
    assert panel.cli("stop", "lab", "rpc")[0] == 0
    for fault, said in (
        ("unreachable", "could not reach its RPC worker"),
        ("unused", "without its worker on spark2"),
    ):
        code, alone = panel.cli(*launch, "--set", f"fault={fault}")
        assert code == 1 and said in failure(alone)["summary"]

    rig.sh(2, "mv /usr/sbin/nft /usr/sbin/nft-away; : >/var/log/docker-argv.log")
    code, refused = panel.cli(*launch)
    rig.sh(2, "mv /usr/sbin/nft-away /usr/sbin/nft")
    assert (code, failure(refused)["check"]) == (1, "launch.firewall")
    assert "--detach" not in rig.sh(2, "cat /var/log/docker-argv.log") and leftovers(rig) == []


def test_dgpp_runs_under_systemd_as_the_login_user(ring, tmp_path):
    rig, panel = ring
    add_recipes(panel, tmp_path, native=pair_of("dgpp").replace("acme/tiny", "/usr/share"))

    code, launched = panel.cli("launch", "lab", "native", "--nodes", "spark1,spark2")
    assert code == 0 and statuses(rig, launched["endpoint"], "/v1/chat/completions") == [401]
    answer = ask(rig, launched["endpoint"], launched["api_key"])
    assert answer.strip() == f"uid 1000 met {launched['ranks'][1]['address']}"
    assert not connects(rig, 3, *rig.hosts(1), 29971)
    assert panel.cli("stop", "lab", "native")[0] == 0

    code, died = panel.cli(
        "launch", "lab", "native", "--nodes", "spark1,spark2", "--set", "fault=peer"
    )
    assert (
        code == 1
        and "(exit code 1)" in failure(died)["summary"]
        and "dies as told" in failure(died)["summary"]
    )
    code, absent = panel.cli("launch", "lab", "native", "--nodes", "spark2,spark3", "--dry-run")
    assert (code, failure(absent)["summary"]) == (1, "spark3 lacks the program dgpp-serve.")
    assert leftovers(rig) == []
