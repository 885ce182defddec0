"""From what nodes show to models: which processes count, what started them, and which are one."""

import json
import shlex
from itertools import count

import pytest

from cluster.recipes.recipe import read_recipe
from cluster.redaction import MASK
from cluster.results import Problem, Result
from cluster.serving.adoption import containers, findings
from cluster.serving.adoption.containers import Container
from cluster.serving.adoption.draft import draft
from cluster.serving.adoption.found import free_name, models_of
from cluster.serving.adoption.members import NodeView, Unit, members_on
from cluster.serving.adoption.processes import Listener, Process, call_in
from cluster.serving.service.service import resolve

ID = "c" * 64
PIDS = count(100)
VLLM = "/usr/bin/python3 /usr/local/bin/vllm serve acme/tiny"
SLEEPS = {"command": "sleep infinity", "is_removed_on_stop": True}
SECRET = "s3cret-0123456789"
RAYLET = "/site-packages/ray/core/src/ray/raylet/raylet --gcs-address=10.0.0.1:6379"
ADDRESSES = {"a": ["10.0.0.1"], "b": ["10.0.0.2"], "c": ["10.0.0.3"], "d": ["10.0.0.4"]}


def process(command, port=8000, host="0.0.0.0", **more):
    listeners = [Listener(host, port, 0, "1")] if port else []
    return Process(
        **{"pid": next(PIDS), "started": 1, "listeners": listeners} | more,
        argv=shlex.split(command),
    )


def seen(command, node="a", container=None, units=(), others=(), **more):
    if container is not None:
        more["cgroup"] = f"0::/system.slice/docker-{ID}.scope"
    inside = {
        ID: Container(**{"id": ID, "name": "box", "image": "acme/engine:1"} | (container or {}))
    }
    listed = [process(command, **more), *others]
    (one,) = members_on(NodeView(node, "boot", listed, inside, {}, [*units], ADDRESSES[node]))
    return one


def member(command, node="a", **more):
    return seen(command, node, **more).member


def model(*members):
    (found,) = models_of(members)
    return found


@pytest.mark.parametrize(
    "command, expected",
    [
        (VLLM, ("vllm", "head")),
        ("python3.12 -u -X utf8 -m vllm.entrypoints.openai.api_server --model m", ("vllm", "head")),
        (f"{VLLM} --headless", ("vllm", "worker")),
        ("python3 -m sglang.launch_server --model-path m --node-rank 0", ("sglang", "head")),
        ("python3 /bin/sglang serve --model-path m --node-rank=1", ("sglang", "worker")),
        ("./build/bin/llama-server -m m.gguf", ("llama-cpp", "head")),
        ("ggml-rpc-server --host 0.0.0.0", ("llama-cpp", "worker")),
        ("/usr/bin/python3 /usr/local/bin/trtllm-serve m", ("trtllm", "head")),
        ("/bin/bash /usr/local/bin/trtllm-llmapi-launch trtllm-serve m", ("trtllm", "worker")),
        ("dgpp-serve --model m --rank 1", ("dgpp", "worker")),
        (RAYLET, ("vllm", "ray")),
        ("bash -c 'vllm serve m'", None),
        ("docker exec vllm_node vllm serve m", None),
        ("sudo llama-server -m m.gguf", None),
        ("mpirun -np 2 trtllm-llmapi-launch trtllm-serve m", None),
        ("vim llama-server", None),
        ("tail -f llama-server.log", None),
        ("python3 /bin/vllm bench serve --model m", None),
        ("python3 -c 'import vllm.entrypoints.cli.main'", None),
        ("llama-server --help", None),
        ("python3 -m", None),
        ("python3", None),
        ("", None),
    ],
)
def test_only_an_engine_itself_counts(command, expected):
    call = call_in(shlex.split(command))
    assert (call and (call.engine, call.role)) == expected


def test_an_engines_own_copies_and_patchbays_containers_do_not_count():
    parent = process(VLLM)
    fork = process(VLLM, parents=[(parent.pid, parent.argv)])
    own = process(VLLM, cgroup=f"0::/docker/{ID}")
    labelled = {ID: Container(ID, "renamed", labels={"patchbay.recipe": "x"})}
    members = members_on(NodeView("a", "boot", [parent, fork, own], labelled))
    assert [one.member.pid for one in members] == [parent.pid]


SCRIPT = [(7, ["/bin/bash", "/opt/start.sh"])]
SERVICE = {"cgroup": "0::/system.slice/llm.service"}
ATTACHED = process("/usr/bin/docker run --rm --name box acme/engine:1", pid=9, **SERVICE)
COMPOSE = {"labels": {"com.docker.compose.project": "llm"}}
STARTS = {
    "old sparkrun": (
        {"container": {"name": "sparkrun_0123456789ab_solo", **SLEEPS}},
        ("sparkrun", "container", False),
    ),
    "new sparkrun": (
        {"container": {"name": f"sparkrun_{'a' * 16}_{'b' * 12}_node_0", **SLEEPS}},
        ("sparkrun", "container", False),
    ),
    "sparkrun under another name": (
        {"container": {"labels": {"sparkrun.cluster_id": "x_1"}, "command": "sleep infinity"}},
        ("sparkrun", "container", False),
    ),
    "eugr": (
        {"container": {"name": "vllm_node", **SLEEPS}},
        ("eugr's launcher", "container", False),
    ),
    "eugr under another name": (
        {"container": {**SLEEPS, "image": "vllm-node-tf5", "command": "earlyoom -m 2"}},
        ("eugr's launcher", "container", False),
    ),
    "a shell in eugr's image": (
        {
            "container": {**SLEEPS, "image": "vllm-node", "command": "bash", "pid": 7},
            "parents": [(7, ["bash"])],
        },
        ("Docker", "process", False),
    ),
    "Compose": (
        {"container": {"pid": 7, **COMPOSE}, "parents": SCRIPT},
        ("Docker Compose", "container", True),
    ),
    "docker run --rm": (
        {"container": {"pid": 7, "is_removed_on_stop": True}, "pid": 7},
        ("Docker", "container", False),
    ),
    "a notebook's container": (
        {"container": {"pid": 5}, "parents": [*SCRIPT, (5, ["python3", "jupyter-lab"])]},
        ("Docker", "process", False),
    ),
    "systemd": (
        {**SERVICE, "units": [Unit("llm.service", 7)], "parents": SCRIPT},
        ("systemd", "unit", True),
    ),
    "systemd-run": (
        {**SERVICE, "units": [Unit("llm.service", 7, is_transient=True)], "pid": 7},
        ("systemd", "unit", False),
    ),
    "systemd with docker run": (
        {
            "container": {"pid": 7},
            "pid": 7,
            "others": [ATTACHED],
            "units": [Unit("llm.service", 9)],
        },
        ("systemd", "unit", True),
    ),
    "a child of cron, sshd or llama-swap": (
        {**SERVICE, "units": [Unit("llm.service", 5)], "parents": [*SCRIPT, (5, ["cron"])]},
        ("hand", "process", False),
    ),
    "left behind in a service's cgroup": (
        {**SERVICE, "units": [Unit("llm.service", 5)]},
        ("hand", "process", False),
    ),
}


@pytest.mark.parametrize("way", STARTS)
def test_what_started_it_decides_what_a_stop_ends(way):
    how, expected = STARTS[way]
    found = model(member(VLLM, **how))
    assert (found.head.launcher, found.head.control, not found.why_no_start) == expected


def bridged(**published):
    return {"container": {"address": "172.17.0.2", **published}, "shares_network": False}


@pytest.mark.parametrize(
    "command, how, endpoint, on_network",
    [
        (VLLM, {}, "http://node:8000/v1", True),
        (VLLM, {"host": "::"}, "http://node:8000/v1", True),
        (
            f"{VLLM} --port=9000",
            {"port": 9000, "host": "10.0.0.1"},
            "http://10.0.0.1:9000/v1",
            True,
        ),
        ("llama-server", {"port": 8080, "host": "::1"}, "http://[::1]:8080/v1", False),
        ("llama-server", {"port": 81, "env": {"LLAMA_ARG_PORT": "81"}}, "http://node:81/v1", True),
        (f"{VLLM} --config c", {"port": 81, "sockets": ["1"]}, "http://node:81/v1", True),
        (VLLM, bridged(published={8000: ("0.0.0.0", 80)}), "http://node:80/v1", True),
        (VLLM, bridged(published={8000: ("127.0.0.1", 80)}), "http://127.0.0.1:80/v1", False),
        (VLLM, bridged(), "http://172.17.0.2:8000/v1", False),
    ],
)
def test_the_endpoint_is_where_it_really_listens(command, how, endpoint, on_network):
    head = member(command, **how)
    assert (head.endpoint("node"), head.is_on_network) == (endpoint, on_network)


@pytest.mark.parametrize(
    "command, how, state",
    [
        (VLLM, {"port": 0}, "loading"),
        (VLLM, {"uid": 1000}, "loading"),  # the port is another user's
        (VLLM, {"sockets": ["2"]}, "loading"),  # the port is another process's
        (VLLM, bridged(published={8000: ("0.0.0.0", 80)}) | {"port": 0}, "loading"),
        (VLLM, bridged() | {"host": "127.0.0.1"}, "unreachable"),
        (VLLM, {"shares_network": False}, "unreachable"),
        (f"{VLLM} --ssl-keyfile k.pem", {}, "unreachable"),
        (f"{VLLM} --headless", {}, "headless"),
    ],
)
def test_one_that_cannot_be_called_says_why(command, how, state):
    found = model(member(command, **how))
    assert found.state == state and findings.why_not_now(found).fix
    assert state == "unreachable" or not found.head.address


def test_the_kernels_and_dockers_own_formats_are_read():
    tcp = "0: {} 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000        0 4711 1"
    places = ("0100007F:1F40", f"{'0' * 32}:1F41", "0000000000000000FFFF00000B004D0A:0050", "x")
    row = {"pid": 1, "started": 2, "argv": ["a\udce9"], "environ": None, "folder": ""}
    read = Process.from_json(row | {"listeners": list(map(tcp.format, places))})
    assert [one[:2] for one in read.listeners] == [
        ("127.0.0.1", 8000),
        ("::", 8001),
        ("10.77.0.11", 80),
    ]
    assert read.listeners[0][2:] == (1000, "4711") and read.argv == ["a\ufffd"]
    bindings = [{"HostIp": ip, "HostPort": "80"} for ip in ("127.0.0.1", "::", "0.0.0.0")]
    inspected = {
        "Id": ID,
        "Name": "/box",
        "Image": "sha256:1",
        "State": {"Pid": 7},
        "Config": {"Image": "acme", "Cmd": None, "Labels": None, "Env": None},
        "HostConfig": {"AutoRemove": False},
        "NetworkSettings": {"Ports": {"8000/tcp": bindings, "1/tcp": None, "2/udp": bindings}},
    }
    assert containers.parse(json.dumps([inspected]))[ID].published == {8000: ("0.0.0.0", 80)}
    assert containers.parse("[{}]") == containers.parse("") == {}


def vllm_rank(rank, head="10.0.0.1"):
    return f"{VLLM} -tp 2 --nnodes 2 --node-rank {rank} --master-addr {head} --master-port 29501"


def sglang_rank(rank):
    command = "python3 -m sglang.launch_server --model-path acme/tiny --port 8000 --tp 2"
    return f"{command} --nnodes 2 --node-rank {rank} --dist-init-addr 10.0.0.1:25000"


TRTLLM = "trtllm-serve acme/tiny --tp_size 2"
MPI_RANK = f"bash /bin/trtllm-llmapi-launch {TRTLLM}"
ON_RAY = f"{VLLM} -tp 2 --distributed-executor-backend ray"
GROUPS = {
    "vLLM": ([("b", vllm_rank(0)), ("a", vllm_rank(1))], ["ba"]),
    "two copies": (
        [
            ("a", vllm_rank(0)),
            ("d", vllm_rank(1)),
            ("c", vllm_rank(0, "10.0.0.3")),
            ("b", vllm_rank(1, "10.0.0.3")),
        ],
        ["ad", "cb"],
    ),
    "SGLang": ([("a", sglang_rank(0)), ("b", sglang_rank(1))], ["ab"]),
    "Ray": ([("a", ON_RAY), ("a", RAYLET), ("b", RAYLET)], ["ab"]),
    "one node beside Ray": ([("a", VLLM), ("a", RAYLET), ("b", RAYLET)], ["a"]),
    "Ray alone": ([("a", RAYLET), ("b", RAYLET)], []),
    "llama.cpp": (
        [
            ("a", "llama-server -hf acme/tiny --port 8000 --rpc 10.0.0.3:50052"),
            ("b", "rpc-server"),
            ("c", "rpc-server"),
        ],
        ["ac"],
    ),
    "TensorRT-LLM": ([("a", TRTLLM), ("a", MPI_RANK), ("b", MPI_RANK)], ["ab"]),
    "a worker alone": ([("b", vllm_rank(1))], ["b"]),
    "two on one node": ([("a", VLLM), ("a", f"{VLLM} --port 8001")], ["a", "a"]),
}


def models_in(case):
    return models_of(member(command, node, container={}) for node, command in GROUPS[case][0])


@pytest.mark.parametrize("case", GROUPS)
def test_the_processes_of_one_model_are_put_together(case):
    assert ["".join(found.nodes) for found in models_in(case)] == GROUPS[case][1]


def test_a_node_that_was_not_found_is_reported():
    found = model(member(vllm_rank(0), container={"pid": 7}, pid=7))
    assert "1 more node" in findings.caveats(found, "")[0].summary and found.why_no_start


def test_a_stop_spares_a_container_that_now_runs_another_model():
    eugrs = {"container": {"name": "vllm_node", **SLEEPS}}
    own, again = model(member(VLLM, **eugrs)), model(member(VLLM, **eugrs))
    other = model(member(VLLM.replace("tiny", "other"), **eugrs))
    assert [own.control_of(own.head, [now]) for now in (own, again, other)] == [
        "container",
        "container",
        "process",
    ]
    assert member(RAYLET, container={"pid": 7}, pid=7).control == "nothing"


@pytest.mark.parametrize(
    "command, how, name",
    [
        (VLLM, {}, "tiny"),
        (f"{VLLM} --served-model-name 'my org/chat bot'", {}, "chat-bot"),
        ("llama-server -m /m/Big-Q4-00001-of-00003.gguf", {}, "Big-Q4"),
        ("llama-server -hf acme/tiny-GGUF:Q8_0", {}, "tiny-GGUF"),
        ("llama-server -m /hub/models--acme--tiny/snapshots/1a/x.gguf", {}, "tiny"),
        ("llama-server --models-dir /m", {}, "llama-cpp-8080"),
        (
            VLLM,
            {"container": {"labels": {"sparkrun.cluster_id": "1", "sparkrun.recipe": "@x/q.yaml"}}},
            "q",
        ),
    ],
)
def test_its_name_is_what_its_owner_calls_it(command, how, name):
    assert model(member(command, **how)).name == name
    assert free_name(name, {name.lower(), f"{name.lower()}-2"}) == f"{name}-3"


@pytest.mark.parametrize(
    "command, env, is_its_key",
    [
        (f"{VLLM} --api-key {SECRET}", {}, True),
        (f"{VLLM} --api_key={SECRET}", {}, True),
        (f"{VLLM} --api-key first-key-0123 {SECRET} --port 8000", {}, True),
        (f"llama-server -hf acme/tiny --api-key first-key-0123,{SECRET}", {}, True),
        (VLLM, {"VLLM_API_KEY": SECRET}, True),
        (f"{VLLM} --seed {SECRET}", {"VLLM_API_KEY": SECRET}, True),
        (f"{VLLM} --api-k {SECRET}", {}, False),
        (f"{VLLM} --api-key -{SECRET}", {}, False),
        (f"llama-server -hf acme/tiny -hft {SECRET}", {}, False),
        (f"python3 -m sglang.launch_server --model-path m --admin-api-key {SECRET}", {}, False),
        (f"""{VLLM} --model-loader-extra-config '{{"password": "{SECRET}"}}'""", {}, False),
        (f"{VLLM} --otlp-traces-endpoint https://me:{SECRET}@traces", {}, False),
        (VLLM, {"HF_TOKEN": SECRET, "VLLM_S3_SECRET_ID": SECRET, "ANY": SECRET}, False),
    ],
)
def test_no_secret_is_stored_shown_or_drafted(command, env, is_its_key):
    one = seen(command, env=env)
    text = draft(model(one.member))
    assert SECRET not in f"{one.member.model_dump_json()} {one} {text}" and MASK not in text
    assert (SECRET in one.api_keys) == is_its_key
    assert resolve(read_recipe(text)).obstacles() == []


def launched(found):
    service = resolve(read_recipe(draft(found)))
    assert service.obstacles() == service.warnings() == []
    return service


@pytest.mark.parametrize("case", ["vLLM", "SGLang", "Ray", "llama.cpp", "TensorRT-LLM"])
def test_a_draft_runs_the_same_model_on_as_many_nodes(case):
    (found,) = models_in(case)
    service = launched(found)
    assert (service.nodes, service.weights[0].name, service.port) == (2, "acme/tiny", 8000)
    assert service.image == "acme/engine:1" and "10.0.0." not in service.command.text
    assert ("Ray" in service.engine.label) == (case == "Ray")


@pytest.mark.parametrize(
    "value", ['{"a": {"b": 1}}', "{{ x }} {port}", "a {model}", "$HOME `id`; 'a' \"b\"", "a\nb"]
)
def test_a_draft_passes_each_argument_on_as_it_was(value):
    env = {"VLLM_X": value.replace("$", ""), "NCCL_IB_HCA": "mlx5_0", "PATH": "/bin"}
    service = launched(model(member(f"{VLLM} --chat-template {shlex.quote(value)}", env=env)))
    assert service.command.argv[:5] == ["vllm", "serve", "acme/tiny", "--chat-template", value]
    assert service.env["VLLM_X"] == env["VLLM_X"] and not {"NCCL_IB_HCA", "PATH"} & {*service.env}


def test_a_draft_has_the_files_that_its_command_names():
    mounts = [("/data/m", "/models", False), ("/home/me", "/work", True)]
    contained = launched(model(member("vllm serve /models/tiny", container={"mounts": mounts})))
    assert [(one.source, one.target) for one in contained.recipe.mounts] == [("/data/m", "/models")]
    typed = launched(model(member("./llama-server -m m/x.gguf", port=8080, folder="/home/me")))
    assert typed.command.argv[:3] == ["llama-server", "-m", "/home/me/m/x.gguf"]
    assert [one.source for one in typed.recipe.mounts] == ["/home/me/m/x.gguf"]
    cached = launched(model(member(f"vllm serve /x/models--acme--tiny/snapshots/{'a' * 40}")))
    assert cached.weights[0][:2] == ("acme/tiny", "a" * 40) and not cached.recipe.mounts
    with pytest.raises(Problem, match="no usable `model`"):
        draft(model(member("llama-server --models-dir /m")))


def test_a_refusal_names_only_the_model_that_has_the_port():
    models = [model(member(VLLM)), model(member("llama-server -hf a/other", port=8080))]
    refusal = Result("launch.port", "fail", ("a",), "Port 8080 is in use on a.", "Stop it, or go.")
    named = findings.with_cause(refusal, "lab", models, [])
    assert "other (llama.cpp, started by hand)" in named.summary and "tiny" not in named.with_fix
    assert "`patchbay adopt lab`" in named.fix and named.fix.endswith("Or go.")
