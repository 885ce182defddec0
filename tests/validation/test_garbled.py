"""A node whose tools print nonsense, through a real panel."""

from random import Random

import pytest

from tasks.demo.host import SimulatedHost
from tasks.demo.lab import Lab
from tests.fuzz.mutating import mutated
from tests.fuzz.test_fuzz import SEED, TIMES
from tests.support.harness import Panel, wait_for

pytestmark = [pytest.mark.smoke, pytest.mark.database]  # PostgreSQL refuses text that SQLite stores


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("garbled")
    with (
        Lab(folder / "lab", pace=0.2) as lab,
        Panel(folder / "home", env={"PATCHBAY_WATCH_SECONDS": 3600}) as panel,
    ):
        lab.add("a")
        lab.add("b")
        lab.wire("pair")
        assert (
            panel.cli(
                "add",
                "c",
                lab.hosts(),
                "--password-stdin",
                "--accept-host-keys",
                stdin="spark-demo",
            )[0]
            == 0
        )
        assert panel.cli("discover", "c")[0] == panel.cli("apply", "c", "--yes")[0] == 0
        yield panel


def problems(panel, kind, garble):
    """Of a job during which `garble` rewrites what b's tools print."""
    sound = SimulatedHost.run

    def run(host, argv, *more, **options):
        ran = sound(host, argv, *more, **options)
        return ran._replace(out=garble(argv, ran.out)) if host.unit.name == "b" else ran

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SimulatedHost, "run", run)
        job = (
            panel.api("POST", "jobs", json={"cluster": "c", "kind": kind})
            .raise_for_status()
            .json()["id"]
        )
        wait_for(lambda: panel.api("GET", f"jobs/{job}/events").json()["ended"], "the job to end")
    results = panel.api("GET", f"jobs/{job}").json()["results"]
    return [
        (r["status"], r["key"])
        for r in results
        if r["status"] in ("fail", "warn", "unknown") and not r["caused_by"]
    ]


@pytest.mark.parametrize(
    ("kind", "status"), [("validate", "unknown"), ("discover", "fail"), ("preview", "fail")]
)
def test_a_list_of_interfaces_that_is_cut_short_is_blamed_on_its_node(panel, kind, status):
    assert problems(panel, kind, lambda argv, out: out[:40] if "address" in argv else out) == [
        (status, "node.report@b")
    ]


def test_so_is_a_card_of_unknown_make(panel, monkeypatch):
    sound = SimulatedHost.read

    def read(host, path):
        return (
            "?"
            if host.unit.name == "b" and path.endswith("f0np0/device/vendor")
            else sound(host, path)
        )

    monkeypatch.setattr(SimulatedHost, "read", read)
    assert problems(panel, "validate", lambda argv, out: out) == [("unknown", "node.report@b")]


def test_no_garbling_breaks_a_validation_or_its_bundle(panel):
    for number in range(3 * TIMES):

        def garble(argv, out, number=number):
            return out if argv[0] == "ip" else mutated(out, Random(f"{SEED}/{number}/{argv}"))

        assert not [key for _, key in problems(panel, "validate", garble) if key.startswith("job.")]
        assert panel.api("GET", "clusters/c/bundle").status_code == 200
