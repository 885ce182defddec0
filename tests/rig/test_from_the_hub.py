"""From bare cables to a model that is named by its hub name, with a real engine, Docker and hub
client.
"""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import pytest
from packaging.requirements import Requirement

from tests.rig.control import Rig
from tests.rig.test_serving import ENGINES, LLAMA, STAND_IN, add_recipes, ask, failure
from tests.support.harness import ROOT, Panel
from tests.support.hub import COMMIT

MODEL, HUB = "rig/SmolLM2-135M-Instruct-GGUF", "http://10.77.0.1:8099"
CACHE = "/home/spark/.cache/huggingface"
FOLDER = f"hub/models--{MODEL.replace('/', '--')}"
OTHER_COMMIT = "d1" * 20
CONTAINERD_STORE = """
mkdir -p /etc/docker /var/lib/containerd /var/lib/docker/for-containerd
mount --bind /var/lib/docker/for-containerd /var/lib/containerd # overlays do not stack
echo '{"features": {"containerd-snapshotter": true}}' >/etc/docker/daemon.json
"""
# The stand-in for vLLM, with the packages that have been unpacked in /opt/client.
IMPORT_WITH_CLIENT = r"""
cat >/usr/local/bin/vllm; chmod +x /usr/local/bin/vllm
programs="/usr/bin/python3 /usr/lib/python3.*/lib-dynload/* /opt/client/hf_xet/*.so"
libraries=$(ldd $programs | grep -o '\s/[^ ]*' | sort -u)
tar -ch /usr/local/bin/vllm /usr/bin/python3 /usr/lib/python3.* /opt/client /etc/ssl/certs/*.crt $libraries \
  --no-recursion /tmp | docker import --change 'ENV PYTHONPATH=/opt/client' - rig/stand-in
"""
# Leaves image archives behind, as a job does that is interrupted while Docker loads one.
SPARE_ARCHIVES = """
printf '%s\\n' '#!/bin/sh' 'case "$*" in *patchbay/images*) exit; esac' 'exec /bin/rm "$@"' >/usr/local/bin/rm
chmod +x /usr/local/bin/rm
"""


class Pair(NamedTuple):
    rig: Rig
    panel: Panel


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Both have llama.cpp's image and no model. spark2 has Docker's other image store."""
    image, cache = subprocess.check_output([ENGINES / "build-llama-image"], text=True).split()
    rig, folder = Rig(f"hub-{os.getpid()}"), tmp_path_factory.mktemp("hub")
    (files,) = Path(cache, FOLDER, "snapshots").iterdir()
    serve = [
        *rig.prefix,
        "ctl",
        sys.executable,
        ROOT / "tests/support/hub.py",
        "10.77.0.1",
        "8099",
        "",
        f"{MODEL}={files}",
    ]
    try:
        rig.up(2, "pair")
        rig.sh(2, CONTAINERD_STORE)
        for node in rig.nodes:
            with open(image) as file:
                rig.sh(node, "docker import - rig/llama-cpp", stdin=file)
        with (
            subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hub,
            Panel(
                folder / "home", prefix=[*rig.prefix, "ctl"], env={"PATCHBAY_HUB_URL": HUB}
            ) as panel,
        ):
            assert hub.stdout.readline() == b"serving\n"
            rig.enrol(panel)
            assert panel.cli("apply", "lab", "--yes")[0] == 0
            duo = STAND_IN + "defaults: {tensor_parallel: 2}"
            add_recipes(
                panel, folder, plain=LLAMA, pinned=f"{LLAMA}model_revision: {COMMIT}", duo=duo
            )
            yield Pair(rig, panel)
    finally:
        rig("down")


def launch(panel, *words):
    """Returns the report of a launch that passed, with its log added."""
    done = panel.run("launch", "lab", *words, "--json")
    assert done.returncode == 0, failure(json.loads(done.stdout))["summary"]
    return json.loads(done.stdout) | {"log": done.stderr}


def unpack(rig, node, place, source, *names):
    with subprocess.Popen(
        ["tar", "-C", source, "-c", "--exclude=*.pyc", *names], stdout=subprocess.PIPE
    ) as tar:
        rig.sh(
            node, f"mkdir -p {place}; tar -C {place} -x; chown -R spark: {place}", stdin=tar.stdout
        )


def test_a_model_that_patchbay_downloads_answers_and_sees_no_token(pair):
    rig, panel = pair
    rig.sh(
        1,
        f"mkdir -p {CACHE}; cd {CACHE}; echo secret | tee token >stored_tokens; chown -R spark: ..",
    )
    report = launch(panel, "plain", "--nodes", "spark1")
    assert "will be downloaded on spark1" in str(report["results"])
    assert "Paris" in ask(rig, report["endpoint"], report["api_key"])
    assert rig.sh(
        1, "docker exec patchbay-plain-rank0 sh -c 'cd $HF_HOME; : >written; ls'"
    ).split() == [
        "hub",
        "written",
    ]
    assert rig.sh(1, f"cat {CACHE}/{FOLDER}/refs/main; find {CACHE} ! -user spark") == COMMIT
    assert panel.cli("stop", "lab", "plain")[0] == 0


def test_a_model_that_the_real_client_downloaded_is_copied_and_answers_at_its_pinned_commit(
    pair, tmp_path
):
    rig, panel = pair
    download = f"from huggingface_hub import snapshot_download; snapshot_download('{MODEL}')"
    env = {
        "HF_ENDPOINT": HUB,
        "HF_HOME": str(tmp_path),
        "HF_HUB_DISABLE_XET": "0",
        "NO_PROXY": "*",
        "no_proxy": "*",
    }
    rig("ctl", sys.executable, "-c", download, env=env)
    assert all(blob.is_symlink() for blob in (tmp_path / FOLDER / "blobs").iterdir())
    rig.sh(1, f"rm -rf {CACHE}/hub")
    unpack(rig, 1, CACHE, tmp_path, "hub")
    # On spark2 the owner's `main` is another commit, which llama.cpp could not load.
    other = f"mkdir -p refs snapshots/{OTHER_COMMIT}; echo no >snapshots/{OTHER_COMMIT}/m-Q8_0.gguf"
    rig.sh(
        2,
        f"mkdir -p {CACHE}/{FOLDER}; cd {CACHE}/{FOLDER}; {other}; printf {OTHER_COMMIT}"
        " >refs/main",
    )
    rig.sh(2, "chown -R spark: ~spark/.cache")

    report = launch(panel, "pinned", "--nodes", "spark2")
    assert "will be copied from spark1, for spark2" in str(report["results"])
    assert "Paris" in ask(rig, report["endpoint"], report["api_key"])
    assert report["ranks"][0]["commits"] == {MODEL: COMMIT}
    assert rig.sh(2, f"cat {CACHE}/{FOLDER}/refs/main") == OTHER_COMMIT
    assert [row["bytes"] > 100e6 for row in panel.cli("storage", "lab")[1]["cached"]] == [
        True,
        True,
    ]
    assert panel.cli("stop", "lab", "pinned")[0] == 0
    assert panel.cli("storage", "lab", "--delete", MODEL)[0] == 0
    assert [rig.sh(node, f"find {CACHE} -size +1M") for node in rig.nodes] == ["", ""]


def installed(name):
    """Returns the top files and folders of a package of this environment, and of all that it needs."""
    needs = (Requirement(line) for line in metadata.requires(name) or ())
    own = {path.parts[0] for path in metadata.files(name)} - {"..", "__pycache__"}
    return own.union(
        *(
            installed(one.name)
            for one in needs
            if not one.marker or one.marker.evaluate({"extra": ""})
        )
    )


def test_the_client_in_an_image_downloads_and_ranks_get_one_build(pair):
    rig, panel = pair
    unpack(
        rig,
        1,
        "/opt/client",
        metadata.distribution("huggingface_hub").locate_file(""),
        *installed("huggingface_hub"),
    )
    rig.sh(1, IMPORT_WITH_CLIENT, stdin=(ENGINES / "stand_in_vllm.py").read_text())
    rig.sh(
        2, "tar -c /etc/hostname | docker import - rig/stand-in"
    )  # another build, which cannot serve
    owners = rig.sh(2, image_id := "docker image inspect --format {{.Id}} rig/stand-in")
    for node in rig.nodes:
        rig.sh(node, SPARE_ARCHIVES)

    report = launch(panel, "duo")
    assert "That name is another build on spark2" in str(report["results"])
    said = [line for line in report["log"].splitlines() if "huggingface_hub" in line]
    assert said == [
        f"spark1: Used huggingface_hub {metadata.version('huggingface_hub')} in rig/stand-in."
    ]
    assert rig.sh(1, f"find {CACHE} ! -user spark") == "" and rig.sh(2, image_id) == owners
    assert len({rank["image_id"] for rank in report["ranks"]}) == 2, "the two stores gave one ID"
    assert panel.cli("stop", "lab", "duo")[0] == 0
    again = panel.cli("launch", "lab", "duo", "--dry-run")[1]
    assert "rig/stand-in is on spark1 and spark2." in [
        result["summary"] for result in again["results"]
    ]

    archives = "ls ~spark/.cache/patchbay/images"
    assert all(rig.sh(node, f"rm /usr/local/bin/rm; {archives}") for node in rig.nodes)
    rig.sh(1, "tar -c /etc/hostname | docker import - rig/stand-in")  # the tag moves on
    code, relaunched = panel.cli("relaunch", "lab", "duo")
    assert code == 0, failure(relaunched)["summary"]
    running = [
        rig.sh(node, "docker inspect --format {{.Image}} $(docker ps -q)").strip()
        for node in rig.nodes
    ]
    assert running == [rank["image_id"] for rank in report["ranks"]]
    assert [rig.sh(node, archives) for node in rig.nodes] == ["", ""]
