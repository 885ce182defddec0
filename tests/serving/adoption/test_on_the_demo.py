"""Models of other launchers on simulated units, from first sight to their stop."""

import json
import shlex

import pytest
from playwright.sync_api import expect

from tasks.demo import faults
from tasks.demo.engines import answers, foreign, servers
from tasks.demo.lab import Lab
from tasks.demo.state.containers import Container
from tests.support.by_hand import address_by_hand
from tests.support.driving import barriers, enrol, follow, join, press
from tests.support.harness import HTTP, Panel, wait_for

pytestmark = pytest.mark.e2e
RECIPE = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n"
SPARKRUNS, COMPOSES, EUGRS = "coder-30b-vllm", "helper-8b", "big-120b"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adoption")
    env = {"PATCHBAY_WATCH_SECONDS": 0.3}
    with Lab(folder / "lab", pace=0.05) as lab, Panel(folder / "home", env=env) as panel:
        enrol(panel, lab, "a", "b", layout="pair")
        address_by_hand(lab)
        (folder / "own.yaml").write_text(RECIPE)
        assert panel.cli("recipe", "add", folder / "own.yaml")[0] == 0
        yield panel, lab
        assert "Traceback" not in panel.output


@pytest.fixture
def panel(running):
    return running[0]


@pytest.fixture
def site(running):
    panel, lab = running
    yield running
    status = cluster(panel)
    for model in (*status["deployments"], *status["outages"]):
        assert panel.cli("stop", "lab", model["recipe"])[0] == 0
    for unit in lab.units.values():
        for name in faults.MODELS:
            faults.clear(unit, name)
    wait_for(lambda: not cluster(panel)["found"], "the models to go")


def cluster(panel):
    return panel.api("GET", "clusters/lab").json()


def start(site, fault, node="a"):
    """Returns the model, once the watcher has seen it serve."""
    panel, lab = site
    faults.inject(lab[node], fault)
    return wait_for(lambda: found_serving(panel), "the watcher to find it")


def found_serving(panel):
    return next((row for row in cluster(panel)["found"] if row["state"] == "serving"), None)


def adopted(site, fault):
    start(site, fault)
    code, report = site[0].cli("adopt", "lab", "--yes")
    assert code == 0, report
    return report["adopted"][0]


def ask(panel, model):
    body = {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
    headers = {"Authorization": f"Bearer {panel.token}"}
    return HTTP.post(f"{panel.url}/v1/chat/completions", json=body, headers=headers).status_code


def said(report, check):
    return " ".join(f"{r['summary']} {r['fix']}" for r in report["results"] if r["check"] == check)


def engines(unit):
    with unit.lab.lock:
        return [server.container for server in servers.running_on(unit)]


def test_sparkruns_model_is_shown_adopted_used_released_and_stopped(site):
    panel, lab = site
    assert start(site, "sparkrun-model") == {
        "name": SPARKRUNS,
        "model": "demo/coder-30b",
        "engine": "vLLM",
        "nodes": ["a"],
        "started_by": "sparkrun",
        "state": "serving",
        "needs_key": False,
        "open": True,
    }
    (engine,) = engines(lab["a"])
    pid = engine.pid
    assert SPARKRUNS in said(panel.cli("validate", "lab")[1], "memory.available")
    refusal = panel.cli("launch", "lab", "own", "--nodes", "a")[1]
    for check in ("launch.memory", "launch.port"):
        assert f"Adopt {SPARKRUNS}" in said(refusal, check)

    code, preview = panel.cli("adopt", "lab", "--dry-run")
    assert (code, preview["adopted"][0]["endpoint"]) == (0, "http://192.0.2.11:8000/v1")
    assert panel.cli("adopt", "lab")[0] == 2  # nobody has agreed
    assert ask(panel, SPARKRUNS) == 404
    done = panel.run("adopt", "lab", "--yes")
    assert f"Adopted {SPARKRUNS}" in done.stdout and "is open to the network" in done.stdout
    wait_for(lambda: ask(panel, SPARKRUNS) == ask(panel, "coder") == 200, "the gateway")
    code, again = panel.cli("adopt", "lab", "--yes")
    assert (code, again["adopted"], cluster(panel)["found"]) == (0, [], [])
    sizes = ("--tokens", 8, "--repeats", 1, "--streams", 1, "--prompt-tokens", 32)
    assert panel.cli("bench", "lab", SPARKRUNS, *sizes)[0] == 0
    assert panel.cli("reboot", "lab", "--yes")[0] != 0  # it holds its node

    assert panel.cli("unadopt", "lab", SPARKRUNS)[0] == 0
    wait_for(lambda: ask(panel, SPARKRUNS) == 404, "the gateway to forget it")
    assert found_serving(panel)["name"] == SPARKRUNS
    assert panel.cli("adopt", "lab", "--yes")[0] == 0
    assert engine.runs and engine.pid == pid

    assert panel.cli("stop", "lab", SPARKRUNS)[0] == 0
    assert not engines(lab["a"]) and cluster(panel)["found"] == []
    assert "Only sparkrun" in said(
        panel.cli("relaunch", "lab", SPARKRUNS)[1], "deployment.relaunch"
    )


def test_the_pages_show_it_unasked_and_lead_to_a_chat_and_a_recipe(site, open_browser):
    panel, lab = site
    page = join(open_browser(), panel.setup_link, "owner")
    link = panel.cli("invite", "--role", "viewer", "--cluster", "lab")[1]["link"]
    viewer = join(open_browser(), link, "viewer")
    page.goto("/clusters/lab")
    viewer.goto("/clusters/lab/deployments")
    faults.inject(lab["a"], "sparkrun-model")
    for one in (page, viewer):
        expect(one.locator("#found")).to_contain_text("at port 8000, without a key")
    expect(viewer.locator("#found button")).to_have_count(0)
    assert barriers(page) == []

    press(page, f"Adopt {SPARKRUNS}")
    expect(viewer.locator(".deployment")).to_contain_text("Anybody who can reach")
    expect(viewer.locator("#found")).to_have_count(0)
    page.goto("/clusters/lab/deployments")
    follow(page, SPARKRUNS)
    page.locator("#ask [name=message]").fill("Hello")
    page.locator("#ask button").click()
    expect(page.locator("#chat .stack p").nth(1)).to_contain_text("simulated")
    follow(page, "the drafted recipe")
    expect(page.get_by_label("Recipe text")).to_be_visible()
    assert barriers(page) == []
    press(page, "Release")
    expect(viewer.locator("#found")).to_contain_text(SPARKRUNS)


def test_two_nodes_are_one_model_which_its_drafted_recipe_replaces(site, tmp_path):
    panel, lab = site
    faults.inject(lab["b"], "eugr-model")
    wait_for(lambda: (found_serving(panel) or {}).get("nodes") == ["b", "a"], "both ranks")
    (model,) = panel.cli("adopt", "lab", "--yes")[1]["adopted"]
    assert (model["name"], model["nodes"]) == (EUGRS, ["b", "a"])
    path = tmp_path / f"{EUGRS}.yaml"
    path.write_text(panel.run("draft", "lab", EUGRS).stdout)
    assert panel.cli("recipe", "add", path)[0] == 0

    assert panel.cli("launch", "lab", EUGRS, "--replace")[0] == 2  # it could not come back
    code, launched = panel.cli("launch", "lab", EUGRS, "--replace", "--allow-no-return")
    assert code == 0 and launched["api_key"], launched
    assert [one.name[:9] for unit in "ab" for one in engines(lab[unit])] == ["patchbay-"] * 2
    wait_for(lambda: ask(panel, EUGRS) == 200, "the gateway")
    assert panel.cli("adopt", "lab", "--dry-run")[1]["adopted"] == []


def test_a_key_is_found_and_shown_nowhere(site, tmp_path):
    panel, lab = site
    model = adopted(site, "compose-model")
    (engine,) = engines(lab["a"])
    key = engine.env["VLLM_API_KEY"]
    engine.log.append(f"INFO The server was given {key}")
    wait_for(lambda: ask(panel, COMPOSES) == 200, "the gateway")
    row = panel.api("GET", f"deployments/{model['deployment']}").json()
    assert row.pop("api_key") == key and "/invocations" in row["adoption"]["exposure"]
    with panel.spawn("logs", "lab", COMPOSES) as logs:
        line = next(line for line in logs.stdout if "was given" in line)
        logs.terminate()
    shown = [json.dumps(row), line, panel.run("draft", "lab", COMPOSES).stdout, panel.output]
    panel.cli("validate", "lab")
    assert panel.cli("bundle", "lab", tmp_path / "bundle.json")[0] == 0
    shown.append((tmp_path / "bundle.json").read_text())
    stored = [path.read_bytes() for path in panel.home.rglob("*") if path.is_file()]
    assert key not in "".join(shown) and not any(key.encode() in data for data in stored)


def test_a_key_that_cannot_be_found_is_asked_for(site):
    panel, lab = site
    start(site, "compose-model")
    (engine,) = engines(lab["a"])
    engine.argv += ["--config", servers.KEY_FILE]
    engine.files[servers.KEY_FILE] = json.dumps({"api-key": "from-a-file"})
    code, report = panel.cli("adopt", "lab", "--yes")
    assert (code, report["adopted"]) == (1, []) and "--api-key-stdin" in said(report, "adopt.key")
    code, report = panel.cli("adopt", "lab", "--yes", "--api-key-stdin", stdin="a-wrong-one\n")
    assert code == 1 and "refuses the API key" in said(report, "adopt.key")
    assert panel.cli("adopt", "lab", "--yes", "--api-key-stdin", stdin="from-a-file\n")[0] == 0
    wait_for(lambda: ask(panel, COMPOSES) == 200, "the gateway")


def test_one_that_is_loading_says_so(site):
    panel, lab = site
    with lab.lock:
        faults.inject(lab["a"], "sparkrun-model")
        engines(lab["a"])[0].stage_at += 3600
    wait_for(lambda: [row["state"] for row in cluster(panel)["found"]] == ["loading"])
    code, report = panel.cli("adopt", "lab", "--yes")
    assert (code, report["adopted"]) == (0, []) and "still loading" in said(report, "adopt.loading")


def test_a_container_comes_back_after_a_failed_replace_and_a_reboot(site, tmp_path):
    panel, lab = site
    adopted(site, "compose-model")
    (engine,) = engines(lab["a"])
    pids = [engine.pid]
    (tmp_path / "failing.yaml").write_text(
        f"{RECIPE}command: vllm serve {{model}} --served-model-name too-500b\n"
    )
    assert panel.cli("recipe", "add", tmp_path / "failing.yaml")[0] == 0
    code, report = panel.cli("launch", "lab", "failing", "--replace", "--nodes", "a")
    assert code != 0 and f"{COMPOSES} is back" in said(report, "launch.replace"), report
    pids.append(engine.pid)
    code, report = panel.cli("reboot", "lab", "--nodes", "a", "--force", "--yes")
    assert f"{COMPOSES} is back" in said(report, "deployment.relaunch"), report
    assert engine.runs and len({*pids, engine.pid}) == 3
    wait_for(lambda: ask(panel, COMPOSES) == 200, "the gateway")
    assert [row["state"] for row in cluster(panel)["deployments"]] == ["ready"]


def test_one_that_dies_is_left_alone_and_adopted_again_when_it_is_back(site):
    panel, lab = site
    adopted(site, "compose-model")
    (engine,) = engines(lab["a"])
    engine.end(1, "RuntimeError: it broke")
    wait_for(lambda: "adopts it again" in str(cluster(panel)["outages"]), "its death")
    assert ask(panel, COMPOSES) == 503 and engine.name in lab["a"].containers
    assert lab["a"].run("docker", "start", engine.name).code == 0
    wait_for(lambda: ask(panel, COMPOSES) == 200, "its return")
    assert cluster(panel)["outages"] == []

    # The record of its first run must not reach the container once it is released.
    assert panel.cli("unadopt", "lab", COMPOSES)[0] == 0
    code, report = panel.cli("stop", "lab", COMPOSES)
    assert code == 2 and "is not adopted" in said(report, "adopt.stop") and engine.runs


def test_what_is_left_of_a_dead_model_is_not_shown_as_serving_and_can_be_stopped(site):
    panel, lab = site
    faults.inject(lab["a"], "eugr-model")
    wait_for(lambda: (found_serving(panel) or {}).get("nodes") == ["a", "b"], "both ranks")
    (model,) = panel.cli("adopt", "lab", "--yes")[1]["adopted"]
    (head,), (worker,) = engines(lab["a"]), engines(lab["b"])
    worker.end(1, "RuntimeError: it broke")
    wait_for(lambda: [row["state"] for row in cluster(panel)["found"]] == ["left_over"])
    assert head.runs
    assert panel.cli("stop", "lab", model["name"])[0] == 0
    assert not head.runs and cluster(panel)["outages"] == []


@pytest.mark.parametrize(
    ("weights", "names"), [("demo/twin-8b", ["twin-8b"] * 2), ("/model", ["model", "model-2"])]
)
def test_two_on_one_node_share_a_name_only_as_copies_and_both_are_stopped(site, weights, names):
    panel, lab = site
    with lab["a"].lab.lock:
        for port in (8001, 8002):
            command = shlex.split(
                f"vllm serve {weights} --port {port} --gpu-memory-utilization 0.15"
            )
            foreign.start({}, {lab["a"]: Container(f"on{port}", foreign.IMAGE, command, {}, {})})
    wait_for(lambda: [row["state"] for row in cluster(panel)["found"]] == ["serving"] * 2)
    assert [model["name"] for model in panel.cli("adopt", "lab", "--yes")[1]["adopted"]] == names
    for name in set(names):
        assert panel.cli("stop", "lab", name)[0] == 0
    assert engines(lab["a"]) == []
    for port in (8001, 8002):
        lab["a"].containers.pop(f"on{port}", None)


def test_adopting_again_is_tried_again_after_a_failed_test_request(site):
    def tries():
        jobs = panel.api("GET", "jobs").json()["jobs"]
        return sum(job["kind"] == "adopt" and job["id"] > died for job in jobs)

    panel, lab = site
    adopted(site, "compose-model")
    (engine,) = engines(lab["a"])
    engine.end(1, "RuntimeError: it broke")
    wait_for(lambda: "adopts it again" in str(cluster(panel)["outages"]), "its death")
    died = panel.api("GET", "jobs").json()["jobs"][0]["id"]
    answer = answers.answer

    def too_busy(unit, url, body, headers):
        return (500, "{}") if "messages" in (body or "") else answer(unit, url, body, headers)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(answers, "answer", too_busy)
        assert lab["a"].run("docker", "start", engine.name).code == 0
        wait_for(lambda: tries() >= 2, "a second try")
        assert ask(panel, COMPOSES) == 503
    wait_for(lambda: ask(panel, COMPOSES) == 200, "its return")
