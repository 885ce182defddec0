"""A running model on simulated nodes: its gauges, its death and its restarts."""

import pytest
from django.utils import timezone

from cluster.models import Cluster, Deployment
from cluster.models.running import Keeping
from tasks import restarts
from tasks.keeping.rounds import Keepers
from tests.harness import Panel, wait_for

RECIPE = "model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\ndefaults: {tensor_parallel: 2}"


@pytest.fixture
def panel(tmp_path, lab):
    for name in "ab":
        lab.add(name)
    lab.wire("pair")
    lab.address_by_hand()
    (tmp_path / "duo.yaml").write_text(RECIPE)
    with Panel(tmp_path / "home", env={"PATCHBAY_WATCH_SECONDS": 0.2}) as panel:
        assert panel.cli("add", "c", lab.hosts(), "--password-stdin", "--accept-host-keys", stdin="spark-demo")[0] == 0
        assert panel.cli("discover", "c")[0] == panel.cli("recipe", "add", tmp_path / "duo.yaml")[0] == 0
        yield panel
        print(panel.output)


def deployment(panel, number):
    return panel.api("GET", f"deployments/{number}").json()


def ended(panel, kind):
    """The jobs of this kind that have ended, oldest first."""
    jobs = panel.api("GET", "jobs", params={"kind": kind}).json()["jobs"]
    return [panel.api("GET", f"jobs/{job['id']}").json() for job in reversed(jobs) if job["verdict"]]


def test_a_model_is_watched_restarted_after_a_reboot_and_given_up_after_three_tries(panel, lab):
    code, launched = panel.cli("launch", "c", "duo", "--restart")
    assert (code, {r["check"]: r["status"] for r in launched["results"]}["deployment.rdma"]) == (0, "pass")
    first = launched["deployment"]
    wait_for(lambda: deployment(panel, first)["gauges"].get("tokens_per_second") is not None, "the gauges")
    panel.api("POST", "jobs", json={"cluster": "c", "kind": "chat", "params": {"deployment": first, "message": "Hi"}})
    assert wait_for(lambda: ended(panel, "chat"), "an answer")[0]["output"]["answer"]

    lab["b"].power_cycle()
    wait_for(lambda: len(ended(panel, "launch")) == 2, "the restart")
    assert ended(panel, "clear")[0]["results"][0]["nodes"] == ["b"]
    second = deployment(panel, first + 1)
    assert (second["state"], second["api_key"], second["restarts"]) == ("ready", launched["api_key"], 1)

    lab["a"].faults.out_of_memory = True
    lab["a"].run("docker", "kill", second["ranks"][0]["container"])
    wait_for(lambda: (now := deployment(panel, first + 1))["restarts"] == 3 and not now["restart_at"], "the cap", 120)
    assert [job["verdict"] == "fail" for job in ended(panel, "launch")] == [False, False, True, True]
    assert not lab["a"].containers and not lab["b"].containers


def test_a_dead_rank_stops_the_group_with_its_cause_and_a_stop_is_no_death(panel, lab):
    assert panel.cli("launch", "c", "duo", "--restart")[0] == panel.cli("stop", "c", "duo")[0] == 0
    launched = panel.cli("launch", "c", "duo")[1]
    [container] = lab["b"].containers.values()
    container.end(1, "NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory")
    [cleared] = wait_for(lambda: ended(panel, "clear"), "the clearing")
    cause, ending, *_ = cleared["results"]
    assert (cause["check"], cause["nodes"], ending["caused_by"]) == ("nccl.memory", ["b"], cause["key"])
    assert not lab["a"].containers
    assert deployment(panel, launched["deployment"])["restart_at"] is None
    assert len(ended(panel, "launch")) == 2


def test_a_model_whose_stop_was_interrupted_is_not_launched_again(panel, lab):
    number, unit = panel.cli("launch", "c", "duo", "--restart")[1]["deployment"], lab["a"]

    class Fatal(dict):
        def pop(self, name):
            panel.kill()
            return super().pop(name)

    unit.containers = Fatal(unit.containers)
    panel.api("POST", "jobs", json={"cluster": "c", "kind": "stop", "params": {"recipe": "duo"}})
    wait_for(lambda: panel.process.returncode is not None, "the first rank's removal")
    panel.start()
    [cleared] = wait_for(lambda: ended(panel, "clear"), "the clearing")
    assert "It is left stopped." in [result["summary"] for result in cleared["results"]]
    assert deployment(panel, number)["restart_at"] is None


def test_a_dead_copy_that_was_launched_again_by_hand_is_not_mourned(db):
    cluster = Cluster.objects.create(name="c")
    for state, node in (("failed", "a"), ("failed", "b"), ("ready", "a")):
        restarts.take_into_keeping(cluster.deployments.create(recipe="r", state=state, ranks=[{"node": node}]), "m")
    assert list(Keeping.objects.order_by("pk").values_list("settled", flat=True)) == [True, False, False]


def test_an_embedding_model_is_not_probed_for_text():
    for flags, generates in (([], True), (["--embeddings"], False)):
        assert Deployment(ranks=[{"engine": "llama-cpp", "argv": ["llama-server", *flags]}]).generates_text == generates


def test_a_cancelled_restart_is_not_tried_again(db):
    cluster, now = Cluster.objects.create(name="c"), timezone.now()
    dead = cluster.deployments.create(recipe="r", state="failed", ranks=[{"node": "a"}])
    Keeping.objects.create(deployment=dead, settled=True, restart=True, restart_at=now)
    Keepers().go_round([cluster.pk])
    cluster.jobs.update(cancel_requested=True, state="cancelled", ended_at=now)
    Keeping.objects.update(restart_at=now)
    Keepers().go_round([cluster.pk])
    assert (cluster.jobs.count(), Keeping.objects.get().restart_at) == (1, None)
