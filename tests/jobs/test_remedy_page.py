"""The button that finishes what a job left undone."""

from playwright.sync_api import expect

from tasks.agent.host import Ran
from tasks.demo.host import SimulatedHost
from tests.support.driving import barriers, enrol, press


def test_a_stop_that_a_node_refused_is_finished_from_its_page(
    page, panel, lab, tmp_path, monkeypatch
):
    enrol(panel, lab, "one", layout="single")
    (tmp_path / "solo.yaml").write_text("model: acme/tiny\nruntime: vllm\ncontainer: acme/vllm:1\n")
    assert (
        panel.cli("recipe", "add", tmp_path / "solo.yaml")[0]
        == panel.cli("launch", "lab", "solo")[0]
        == 0
    )
    run = SimulatedHost.run

    def with_a_stuck_container(host, argv, *more):
        return (
            Ran(1, "", "cannot kill container")
            if argv[:2] == ["docker", "rm"]
            else run(host, argv, *more)
        )

    monkeypatch.setattr(SimulatedHost, "run", with_a_stuck_container)
    missed = f"/jobs/{panel.cli('stop', 'lab', 'solo')[1]['job']}"
    monkeypatch.undo()
    assert "patchbay-solo-rank0" in lab["one"].containers

    page.goto(missed)
    expect(page.locator("#remedy")).to_be_visible()
    assert barriers(page) == []
    press(page, "Stop solo on one")
    page.wait_for_url(lambda url: not url.endswith(missed))
    expect(page.locator("[data-reveal] > header")).to_contain_text("Done")
    assert not lab["one"].containers

    page.goto(missed)
    expect(page.locator("#remedy")).to_have_count(0)
