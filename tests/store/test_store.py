"""The node's program as a real process, against a stand-in hub and a second copy of itself."""

import time
from email.utils import formatdate
from pathlib import Path

import pytest

from tasks.store import hub as downloader
from tasks.store.images import build_of
from tasks.store.verified_download import Item
from tests.store.node import (
    FIRST,
    SECOND,
    TOKEN,
    ask,
    contents,
    copy,
    download,
    folder,
    order,
    said,
    seen,
)
from tests.support.hub import COMMIT, FILES


def test_a_download_survives_broken_answers_and_keeps_the_token_from_other_hosts(hub, tmp_path):
    assert "result" in download(hub, tmp_path, cut_at=1_500_000)
    assert contents(tmp_path) == {
        name: data for name, data in FILES.items() if name != "pytorch_model.bin"
    }
    assert (folder(tmp_path) / "refs/main").read_text() == COMMIT
    assert {(offset, key) for far, _, offset, key in hub.asked if far} == {
        (0, None),
        (1_500_000, None),
    }
    assert seen(tmp_path).faults == [] and seen(tmp_path).config == FILES["config.json"].decode()


def test_a_wrong_download_never_becomes_a_model(hub, tmp_path):
    hub.files[FIRST] = FILES[FIRST][:-1] + b"x"
    assert download(hub, tmp_path) == {
        "kind": "corrupt",
        "error": f"{FIRST} does not match its hash",
    }
    assert not (folder(tmp_path) / "snapshots").exists()
    assert (
        ask("hub.describe", hub=hub.url, token="", model="acme/tiny", revision="main")["kind"]
        == "refused"
    )


@pytest.mark.parametrize(
    ("start", "moved"),
    [(FILES[FIRST][:500], -500), (b"x" * 500, len(FILES[FIRST]) - 500)],
    ids=["good", "bad"],
)
def test_a_copy_resumes_unless_what_was_left_is_wrong(hub, tmp_path, start, moved):
    download(hub, a := tmp_path / "a")
    files = {file.name: file for file in seen(a).files}
    blobs = folder(b := tmp_path / "b") / "blobs"
    blobs.mkdir(parents=True)
    (blobs / f"{files[FIRST].digest}.incomplete").write_bytes(start)
    assert copy(a, b)["result"]["moved"] == sum(file.size for file in files.values()) + moved
    assert contents(b) == contents(a) and copy(a, b)["result"]["moved"] == 0


def test_a_corrupt_file_of_the_right_size_is_caught_and_a_plain_one_is_copied(hub, tmp_path):
    download(hub, a := tmp_path / "a")
    shard = folder(a) / "snapshots" / COMMIT / FIRST
    shard.write_bytes(FILES[FIRST][:-1] + b"x")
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
    docker = tmp_path / "docker"
    docker.write_text("#!/bin/sh\necho half; echo no space left on device >&2; exit 1\n")
    docker.chmod(0o755)
    ending = ask(
        "images.pack_image",
        {"PATH": str(tmp_path)},
        image="acme/vllm",
        path=str(tmp_path / "image.tar"),
    )
    assert (ending["error"], list(tmp_path.iterdir())) == ("no space left on device", [docker])


def test_a_download_waits_for_as_long_as_the_hub_asks(hub, tmp_path):
    what = order(hub, tmp_path)
    hub.refusals = [(429, {"Retry-After": 2}), (503, {})]
    *notes, ending = said("hub.download", ref="main", **what)
    waits = sorted(line["note"].partition(": ")[2] for line in notes if "note" in line)
    assert waits == [
        "the hub answered 429 Too Many Requests. Trying again in 2 s.",
        "the hub answered 503 Service Unavailable. Trying again in 1 s.",
    ]
    assert "result" in ending and seen(tmp_path).faults == []


@pytest.mark.parametrize("header", ["Retry-After", "date", "RateLimit"])
def test_a_wait_that_is_too_long_is_not_cut_short(hub, header):
    values = {
        "Retry-After": 900,
        "date": formatdate(time.time() + 900),
        "RateLimit": '"api";r=0;t=900',
    }
    hub.refusals = [(429, {header.replace("date", "Retry-After"): values[header]})]
    ending = ask(
        "hub.describe", hub=hub.url, token=TOKEN, model="acme/tiny", revision="main", patience=600
    )
    assert (ending["kind"], len(hub.asked)) == ("later", 1)


def test_errors_are_borne_for_an_hour(hub, tmp_path, monkeypatch):
    what, pauses = order(hub, tmp_path), []
    monkeypatch.setattr(downloader.time, "sleep", pauses.append)
    hub.refusals = [(503, {})] * 100
    with pytest.raises(downloader.Failure, match="broke off: the hub answered 503"):
        downloader.download(ref="main", **what | {"files": [Item(*what["files"][0])]})
    assert pauses[:8] == [1, 2, 4, 8, 16, 32, 60, 60] and 3500 < sum(pauses) <= 3600


def test_the_owners_own_token_goes_only_to_the_public_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".cache/huggingface").mkdir(parents=True)
    (tmp_path / ".cache/huggingface/token").write_text("owners\n")
    asked = [
        (downloader.PUBLIC_HUB, ""),
        (downloader.PUBLIC_HUB, "panels"),
        ("https://mirror.example", ""),
    ]
    assert [downloader.token_for(*one) for one in asked] == ["owners", "panels", ""]


def test_a_ref_may_not_lead_out_of_the_cache(tmp_path):
    ending = ask("layout.name_commit", folder=str(tmp_path / "model"), commit=COMMIT, ref="../../x")
    assert (ending["kind"], list(tmp_path.iterdir())) == ("refused", [])


def test_a_build_is_its_layers_and_settings_whatever_its_id():
    classic = {
        "Id": "a",
        "RootFS": {"Layers": ["1", "2"]},
        "Config": {"Env": ["A=1"], "Cmd": None, "User": ""},
    }
    containerd = {"Id": "b", "RootFS": {"Layers": ["1", "2"]}, "Config": {"Env": ["A=1"]}}
    others = [
        containerd | {"RootFS": {"Layers": ["1", "3"]}},
        containerd | {"Config": {"Env": ["A=2"]}},
    ]
    assert [build_of(one) == build_of(classic) for one in (containerd, *others)] == [
        True,
        False,
        False,
    ]
