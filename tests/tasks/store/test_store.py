"""The node's program as a real process, against a stand-in hub and a second copy of itself."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cluster.facts.raw import Output, Raw
from cluster.serving import transfers, weights
from cluster.serving.engines.base import Weights
from tasks.flows.parts.store import request
from tests.hub import COMMIT, FILES, SHARDS, Hub

TOKEN, TINY = "hf_" + "t" * 30, Weights("acme/tiny")
PYTHON = [sys.executable, *transfers.PYTHON[1:]]
FIRST, SECOND = SHARDS


def ask(verb, env=None, /, **arguments):
    options = {"capture_output": True, "text": True, "check": True, "env": env or {}}
    done = subprocess.run(PYTHON, input=request(verb, arguments), **options)
    return json.loads(done.stdout.splitlines()[-1])


def folder(home):
    return home / weights.CACHE / "hub/models--acme--tiny"


def contents(home):
    return {path.name: path.read_bytes() for path in (folder(home) / "snapshots" / COMMIT).iterdir()}


def seen(home):
    top = folder(home)
    sizes = ask("shelf.measure", cache=str(home / weights.CACHE), folders=[str(top)])["result"]
    links = {str(path): str(path.resolve()) for path in top.glob("snapshots/*/*")}
    raw = Raw({}, links, {weights.MEASURED: Output(0, json.dumps(sizes))}, {"home": str(home)})
    return weights.snapshot_on(raw, TINY, COMMIT)


@pytest.fixture
def hub():
    hub = Hub(token=TOKEN)
    yield hub
    hub.close()


def download(hub, home, cut_at=None):
    access = {"hub": hub.url, "token": TOKEN, "model": "acme/tiny"}
    files = weights.offered(ask("hub.describe", revision="main", **access)["result"], TINY).files
    hub.cut_at = cut_at
    return ask("hub.download", folder=str(folder(home)), commit=COMMIT, ref="main", files=files, **access)


def copy(source, home):
    ends = {"source": str(folder(source)), "folder": str(folder(home))}
    return ask("peer.copy_model", argv=PYTHON, commit=COMMIT, ref="main", files=seen(source).files, **ends)


def test_a_download_survives_broken_answers_and_keeps_the_token_from_other_hosts(hub, tmp_path):
    assert "result" in download(hub, tmp_path, cut_at=1_500_000)
    assert contents(tmp_path) == {name: data for name, data in FILES.items() if name != "pytorch_model.bin"}
    assert (folder(tmp_path) / "refs/main").read_text() == COMMIT
    assert {(offset, key) for far, _, offset, key in hub.asked if far} == {(0, None), (1_500_000, None)}
    assert seen(tmp_path).faults == [] and seen(tmp_path).config == FILES["config.json"].decode()


def test_a_wrong_download_never_becomes_a_model(hub, tmp_path):
    hub.files[FIRST] = FILES[FIRST][:-1] + b"x"
    assert download(hub, tmp_path) == {"kind": "corrupt", "error": f"{FIRST} does not match its hash"}
    assert not (folder(tmp_path) / "snapshots").exists()
    assert ask("hub.describe", hub=hub.url, token="", model="acme/tiny", revision="main")["kind"] == "refused"


@pytest.mark.parametrize(
    ("start", "moved"), [(FILES[FIRST][:500], -500), (b"x" * 500, len(FILES[FIRST]) - 500)], ids=["good", "bad"]
)
def test_a_copy_resumes_unless_what_was_left_is_wrong(hub, tmp_path, start, moved):
    download(hub, a := tmp_path / "a")
    files = {file.name: file for file in seen(a).files}
    (blobs := folder(b := tmp_path / "b") / "blobs").mkdir(parents=True)
    (blobs / f"{files[FIRST].digest}.incomplete").write_bytes(start)
    assert copy(a, b)["result"]["moved"] == sum(file.size for file in files.values()) + moved
    assert contents(b) == contents(a) and copy(a, b)["result"]["moved"] == 0


def test_a_corrupt_file_of_the_right_size_is_caught_and_a_plain_one_is_copied(hub, tmp_path):
    download(hub, a := tmp_path / "a")
    (shard := folder(a) / "snapshots" / COMMIT / FIRST).write_bytes(FILES[FIRST][:-1] + b"x")
    assert copy(a, tmp_path / "b")["kind"] == "corrupt"
    shard.unlink()
    shard.write_bytes(FILES[FIRST])
    assert "result" in copy(a, tmp_path / "b") and contents(tmp_path / "b") == contents(a)


@pytest.mark.parametrize("recorded", [True, False])
def test_a_missing_shard_and_one_of_the_wrong_size_are_named(hub, tmp_path, recorded):
    download(hub, tmp_path)
    if not recorded:
        (folder(tmp_path) / "patchbay-sizes.json").unlink()
    top = folder(tmp_path) / "snapshots" / COMMIT
    (top / FIRST).write_bytes(FILES[FIRST] + b"x")
    Path(top / SECOND).resolve().unlink()
    assert seen(tmp_path).faults == [f"{SECOND} is missing", f"{FIRST} has the wrong size"]


def test_half_an_archive_is_not_left_on_the_disk(tmp_path):
    (docker := tmp_path / "docker").write_text("#!/bin/sh\necho half; echo no space left on device >&2; exit 1\n")
    docker.chmod(0o755)
    ending = ask("shelf.pack_image", {"PATH": str(tmp_path)}, image="acme/vllm", path=str(tmp_path / "image.tar"))
    assert (ending["error"], list(tmp_path.iterdir())) == ("no space left on device", [docker])
