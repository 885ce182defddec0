"""A real panel in front of engines on real ports."""

import pytest

from tasks.demo.lab import Lab
from tests.gateway import stand_in
from tests.gateway.proxy.proxy_site import Site
from tests.support.driving import enrol
from tests.support.harness import Panel


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proxy")
    with (
        stand_in.units_on_loopback(),
        Lab(folder / "lab", pace=0.05) as lab,
        Panel(folder / "home") as panel,
    ):
        site = Site(panel, lab)
        enrol(panel, lab, "a", "b", layout="pair")
        panel.api("POST", "clusters", json={"name": "other"}).raise_for_status()
        for name in ("solo", "twin"):
            recipe = f"model: acme/{name}\nruntime: vllm\ncontainer: acme/vllm:1\n"
            (folder / f"{name}.yaml").write_text(recipe + "defaults: {gpu_memory_utilization: 0.3}")
        assert panel.cli("recipe", "add", *folder.glob("*.yaml"))[0] == 0
        for name, node, engine in zip(("solo", "twin", "twin"), "aab", site.engines, strict=True):
            port = f"port={engine.port}"
            code, launched = panel.cli("launch", "lab", name, "--nodes", node, "--set", port)
            assert code == 0, launched
            assert launched["gateway"] == f"{panel.url}/v1"
            engine.key = launched["api_key"]
        yield site
        assert "Traceback" not in panel.output


@pytest.fixture
def site(shared, request):
    shared.make_key(request.node.name[:90])
    for engine in shared.engines:
        engine.handle, engine.seen = stand_in.chat, []
    return shared
