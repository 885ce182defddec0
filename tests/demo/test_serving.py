import time

from cluster.serving.health import probes
from cluster.serving.runtime import docker
from tasks.demo.host import SimulatedHost
from tasks.demo.lab import Lab

CHAT = probes.GENERATING[0]


def start(unit, rank=0, argv=None, env=None, head="192.168.100.1"):
    placement = [
        "--nnodes",
        "2",
        "--node-rank",
        str(rank),
        "--master-addr",
        head,
        *(["--headless"] if rank else []),
    ]
    argv = argv or ["vllm", "serve", "org/m", *placement]
    ((command, stdin),) = docker.start("r", rank, "image", argv, [], {}, env or {}, {})
    assert SimulatedHost(unit, "root").run(command, stdin).code == 0


def ask(unit, path=CHAT.path, headers=None):
    return SimulatedHost(unit, "root").http(
        f"http://127.0.0.1:8000{path}", CHAT.body("org/m"), headers or {}, 1
    )


def log_until(unit, words, rank=0):
    deadline = time.monotonic() + 20
    while words not in unit.run("docker", "logs", docker.container_name("r", rank)).out:
        assert time.monotonic() < deadline, "it never said so"
        time.sleep(0.01)


def serve(lab):
    start(lab["a"])
    start(lab["b"], 1)
    log_until(lab["a"], "Listening")
    log_until(lab["b"], "ready", 1)


def containers(unit):
    return docker.parse_containers(unit.run(*docker.LIST).out)


def test_a_model_answers_only_while_every_rank_is_up(pair):
    a, b = pair["a"], pair["b"]
    pair.pace = 0  # so that nothing but a missing rank holds it back
    start(a)
    assert ask(a, "/health")[0] == 0
    start(b, 1, head="192.168.100.9")
    assert ask(a, "/health")[0] == 0
    b.run(*docker.remove(containers(b)))
    start(b, 1)
    assert CHAT.succeeded(*ask(a))
    assert probes.served_name(ask(a, "/v1/models")[1]) == "org/m"
    assert ":8000 " in a.run("ss", "-Hltn").out and ":8000 " not in b.run("ss", "-Hltn").out
    b.power_cycle()
    assert (ask(a, "/health")[0], ask(a)[0]) == (200, 500)
    assert [container.runs for container in containers(b).values()] == [False]


def test_a_model_outlives_the_panel(pair):
    serve(pair)
    pair.close()
    with Lab(pair.folder) as again:
        assert CHAT.succeeded(*ask(again["a"]))


def test_a_key_given_on_standard_input_guards_the_endpoint(room):
    unit = room.add("a")
    start(
        unit,
        argv=["llama-server", "-hf", "org/m", "--port", "8000"],
        env={"LLAMA_API_KEY": "open-sesame"},
    )
    log_until(unit, "Listening")
    assert ask(unit)[0] == 401
    assert CHAT.succeeded(*ask(unit, headers={"Authorization": "Bearer open-sesame"}))


def test_following_a_log_ends_with_its_container(room):
    unit, name, lines = room.add("a"), docker.container_name("r", 0), []
    unit.faults.out_of_memory = True
    start(unit, argv=["vllm", "serve", "org/m"])
    assert SimulatedHost(unit, "root").run(docker.logs(name, "all"), on_line=lines.append).code == 0
    assert "out of memory" in lines[-1]
    assert containers(unit)[name].status == "Exited (1)"


def test_docker_needs_its_group_and_a_registry(room):
    unit = room.add("a", in_docker_group=False)
    assert "permission denied" in SimulatedHost(unit, "nvidia").run(docker.LIST).err
    unit.faults.no_registry = True
    assert unit.run(*docker.pull("image")).code == unit.run(*docker.image_id("image")).code == 1
    unit.faults.no_registry = False
    assert unit.run(*docker.pull("image")).code == unit.run(*docker.image_id("image")).code == 0
