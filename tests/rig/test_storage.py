"""Images and weights that one node holds reach another over the fabric."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.rig.control import Rig
from tests.rig.test_serving import (
    ENGINES,
    IMPORT_STAND_IN,
    LLAMA,
    STAND_IN,
    add_recipes,
    ask,
    failure,
)
from tests.support.harness import Panel, wait_for
from tests.support.hub import SHARDS

MODEL, TOKEN = "rig/SmolLM2-135M-Instruct-GGUF", "hf_" + "t" * 30
FOLDER = f"hub/models--{MODEL.replace('/', '--')}"
CACHE = "/home/spark/.cache/huggingface"


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    """Addressed by hand and never applied. spark1 holds all, and spark3 is not its neighbour."""
    image, cache = subprocess.check_output([ENGINES / "build-llama-image"], text=True).split()
    rig, folder = Rig(f"storage-{os.getpid()}"), tmp_path_factory.mktemp("storage")
    try:
        rig.up(4, "ring")
        rig("address")
        with open(image) as file:
            rig.sh(1, "docker import - rig/llama-cpp", stdin=file)
        with subprocess.Popen(["tar", "-C", cache, "-c", FOLDER], stdout=-1) as tar:
            rig.sh(1, f"mkdir -p {CACHE}; tar -C {CACHE} -x", stdin=tar.stdout)
        rig.sh(
            3, "mkdir -p ~spark/.cache; chown root: ~spark/.cache"
        )  # as `docker run -v` leaves it
        rig.sh(3, "gpasswd -d spark docker")
        hub = {"PATCHBAY_HUB_URL": "http://127.0.0.1:8099"}  # on each node itself
        with Panel(folder / "home", prefix=[*rig.prefix, "ctl"], env=hub) as panel:
            rig.enrol(panel)
            add_recipes(panel, folder, plain=LLAMA, duo=STAND_IN + "defaults: {tensor_parallel: 2}")
            yield rig, panel
    finally:
        rig("down")


def received(rig, node):
    """Bytes by the fabric, and by all else."""
    rows = rig.sh(node, "grep . /sys/class/net/en*/statistics/rx_bytes").split()
    fabric = sum(int(row.rpartition(":")[2]) for row in rows if "np" in row)
    return fabric, sum(int(row.rpartition(":")[2]) for row in rows) - fabric


def copying(rig):
    return [node for node in (2, 3, 4) if rig.sh(node, "pgrep -f '[s]sh -T' || true")]


def test_a_cancelled_copy_resumes_and_the_model_answers_two_cables_away(ring):
    rig, panel = ring
    code, preview = panel.cli("launch", "lab", "plain", "--nodes", "spark3", "--dry-run")
    assert (
        code == 0
        and sum("copied from spark1" in result["summary"] for result in preview["results"]) == 2
    )

    slow = "for link in /sys/class/net/en*np*; do tc qdisc {} dev ${{link##*/}} root {}; done"
    rig.sh(1, slow.format("add", "tbf rate 40mbit burst 100k latency 100ms"))
    launch = panel.spawn("launch", "lab", "plain", "--nodes", "spark3")
    assert any("s left" in line or "min left" in line for line in launch.stderr)
    launch.terminate()
    launch.communicate()
    wait_for(lambda: not copying(rig), "the copy to end")
    assert int(rig.sh(3, "stat -c %s ~spark/.cache/patchbay/images/*/image.tar.incomplete")) > 0
    rig.sh(1, slow.format("del", ""))

    code, launched = panel.cli("launch", "lab", "plain", "--nodes", "spark3")
    assert code == 0, launched
    assert "Paris" in ask(rig, launched["endpoint"], launched["api_key"])
    fabric, management = received(rig, 3)
    assert fabric > 200e6 and management < 10e6
    assert (
        len(
            {rig.sh(node, "docker image inspect --format {{.Id}} rig/llama-cpp") for node in (1, 3)}
        )
        == 1
    )
    assert rig.sh(3, f"find {CACHE} ! -user spark; ls ~spark/.cache/patchbay/images") == ""

    assert [row["node"] for row in panel.cli("storage", "lab")[1]["cached"]] == ["spark1", "spark3"]
    assert failure(panel.cli("storage", "lab", "--delete", MODEL)[1])["check"] == "storage.in_use"
    assert panel.cli("stop", "lab", "plain")[0] == 0
    code, deleted = panel.cli("storage", "lab", "--delete", MODEL, "--nodes", "spark3")
    assert (code, [row["node"] for row in deleted["cached"]]) == (0, ["spark1"])

    rig.sh(
        1,
        f"printf x | dd of=$(ls {CACHE}/{FOLDER}/snapshots/*/*.gguf) bs=1 seek=99999999"
        " conv=notrunc",
    )
    assert (
        failure(panel.cli("launch", "lab", "plain", "--nodes", "spark3")[1])["check"]
        == "storage.corrupt"
    )


def test_the_only_node_that_reaches_the_hub_downloads_for_the_ranks(ring):
    rig, panel = ring
    rig.sh(1, IMPORT_STAND_IN, stdin=(ENGINES / "stand_in_vllm.py").read_text())
    rig.write(4, "/root/hub.py", (Path(__file__).parent.parent / "support/hub.py").read_text())
    rig.sh(4, f"systemd-run python3 /root/hub.py 127.0.0.1 8099 {TOKEN}")
    wait_for(lambda: ":8099" in rig.sh(4, "ss -ltn"), "the hub")
    assert panel.run("secret", "set", "HF_TOKEN", stdin=f"{TOKEN}\n").returncode == 0

    code, launched = panel.cli("launch", "lab", "duo", "--nodes", "spark1,spark2")
    assert code == 0, launched
    assert any("downloaded on spark4" in result["summary"] for result in launched["results"])
    for node in (1, 2):
        assert rig.sh(
            node, f"cd {CACHE}/hub/*tiny/snapshots/*; ls -L *.safetensors"
        ).split() == list(SHARDS)
    assert panel.cli("stop", "lab", "duo")[0] == 0

    shard = f"$(ls {CACHE}/hub/*tiny/snapshots/*/model-00001*)"
    rig.sh(2, f"printf x | dd of={shard} bs=1 seek=999 conv=notrunc")
    rig.sh(4, f"rm -r {CACHE}/hub")
    code, mended = panel.cli("launch", "lab", "duo", "--nodes", "spark2,spark3")
    assert code == 0 and any(result["check"] == "storage.corrupt" for result in mended["results"])
    assert len({rig.sh(node, f"sha256sum <{shard}") for node in (1, 2, 3)}) == 1
