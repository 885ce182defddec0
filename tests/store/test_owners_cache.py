"""The cache is shared with the real `huggingface_hub`: we use what it wrote, and it finds what we
wrote.
"""

import fcntl
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cluster.serving import weights
from tasks.serving.artifacts.store_client import request
from tests.store import node
from tests.store.node import (
    FIRST,
    ask,
    cache,
    client,
    contents,
    copy,
    download,
    facts,
    folder,
    order,
    said,
    seen,
)
from tests.support.hub import COMMIT, FILES, Hub, etag, safetensors

NEEDED = {name: data for name, data in FILES.items() if name != "pytorch_model.bin"}
NEWER = "d1" * 20
WHERE = "hf_hub_download('acme/tiny', 'config.json')"


@pytest.fixture(scope="module")
def downloaded(tmp_path_factory):
    """A home in which the client has downloaded two repositories with the same weights."""
    hub, home = Hub(), tmp_path_factory.mktemp("owner")
    client(home, "snapshot_download('acme/tiny'), snapshot_download('acme/twin')", hub)
    hub.close()
    assert (folder(home) / "blobs" / etag(FILES[FIRST])).is_symlink(), (
        "the client no longer shares blobs"
    )
    return home


@pytest.fixture
def owner(downloaded, tmp_path):
    return Path(shutil.copytree(downloaded, tmp_path / "owner", symlinks=True))


def shared_bytes(home):
    return sum(
        path.stat().st_size for path in Path(cache(home)).glob("hub/blobs/*/*") if not path.suffix
    )


def test_what_the_client_downloaded_is_whole_and_is_copied_for_it_to_find(owner, tmp_path):
    assert (seen(owner).faults, {file.digest for file in seen(owner).files}) == (
        [],
        set(map(etag, NEEDED.values())),
    )
    other = tmp_path / "other"
    assert "result" in copy(owner, other) and contents(other) == NEEDED
    found = client(other, "snapshot_download('acme/tiny'), scan_cache_dir().warnings")
    assert found == f"{folder(other)}/snapshots/{COMMIT} []"


def test_shared_files_count_towards_a_models_size(owner):
    sizes = [
        row["bytes"] for row in ask("local_cache.inventory", cache=cache(owner))["result"]["models"]
    ]
    assert sizes == [pytest.approx(sum(map(len, FILES.values())), abs=2000)] * 2


def test_a_shared_file_is_freed_with_the_last_model_that_uses_it(owner):
    def delete(model):
        return ask(
            "local_cache.delete", folder=str(folder(owner, model)), views=str(owner / "views")
        )["result"]

    assert (
        delete("acme/tiny") and not folder(owner).exists() and contents(owner, "acme/twin") == FILES
    )
    assert client(owner, "[repo.repo_id for repo in scan_cache_dir().repos]") == "['acme/twin']"
    assert shared_bytes(owner) > 4e6 and delete("acme/twin") and shared_bytes(owner) == 0
    assert not delete("acme/twin")


def test_a_model_whose_shared_file_is_gone_is_mended(owner, hub):
    (folder(owner) / "blobs" / etag(FILES[FIRST])).resolve().unlink()
    assert seen(owner).faults == [f"{FIRST} is missing"]
    assert download(hub, owner)["result"]["moved"] == len(FILES[FIRST]) and contents(owner) == FILES


def test_plain_files_are_kept_and_an_edited_one_is_moved_aside(hub, tmp_path):
    snapshot = folder(tmp_path) / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    (snapshot / FIRST).write_bytes(FILES[FIRST])
    (snapshot / "config.json").write_text("patched")
    moved = download(hub, tmp_path)["result"]["moved"]
    assert contents(tmp_path) == NEEDED and moved == sum(map(len, NEEDED.values())) - len(
        FILES[FIRST]
    )
    assert [path.read_text() for path in folder(tmp_path).glob("patchbay-replaced/*/*")] == [
        "patched"
    ]
    assert seen(tmp_path).faults == [] and client(tmp_path, "scan_cache_dir().warnings") == "[]"


def test_a_file_that_was_edited_through_its_link_is_moved_aside(owner, hub):
    (folder(owner) / "snapshots" / COMMIT / "config.json").write_text("patched")
    assert (
        download(hub, owner)["result"]["moved"] == len(FILES["config.json"])
        and contents(owner) == FILES
    )
    assert [path.read_text() for path in folder(owner).glob("patchbay-replaced/*/config.json")] == [
        "patched"
    ]


def test_the_client_finds_our_download_offline_and_fetches_none_of_it_again(hub, tmp_path):
    download(hub, tmp_path)
    assert Path(client(tmp_path, WHERE)).read_bytes() == FILES["config.json"]
    hub.asked.clear()
    client(tmp_path, "snapshot_download('acme/tiny')", hub)
    assert contents(tmp_path) == FILES and not any(far for far, *_ in hub.asked)


def test_the_owners_main_stays_and_an_engine_is_shown_the_chosen_commit(owner, hub):
    hub.main = NEWER
    assert "result" in download(hub, owner)
    assert f"/{COMMIT}/" in client(owner, WHERE)
    assert weights.commit_on(facts(owner), node.TINY, weights.OWN_REFS) == NEWER

    refs, view = {folder(owner).name: {"main": NEWER}}, owner / "views/key"
    assert "result" in ask(
        "local_cache.write_view", cache=cache(owner), folder=str(view), refs=refs
    )
    shown = Path(client(owner, WHERE, HF_HOME=str(view)))
    assert (shown.parent.name, shown.read_bytes()) == (NEWER, FILES["config.json"])
    ask("local_cache.delete", folder=str(folder(owner)), views=str(view.parent))
    assert not view.exists()


def with_client(home):
    return {"HOME": str(home), "PATH": str(Path(sys.executable).parent)}


def test_a_nodes_own_client_downloads_and_we_only_check(hub, tmp_path):
    what = order(hub, tmp_path)
    *notes, ending = said("client.on_node", with_client(tmp_path), **what)
    assert ending == {"result": True} and notes[-1]["note"].startswith("Used huggingface_hub ")
    assert ask("hub.download", ref="main", **what)["result"]["moved"] == 0
    assert contents(tmp_path) == NEEDED and "client" in hub.agents
    assert f"/{COMMIT}/" in client(tmp_path, WHERE)


def test_a_download_that_the_client_broke_off_is_not_whole_until_it_is_finished(hub, tmp_path):
    files = hub.models["acme/tiny"] = {
        "config.json": b"{}",
        "2_Dense/model.safetensors": FILES[FIRST],
    }
    files["model.safetensors"] = weights_file = safetensors(b"y" * 5000)
    what = order(hub, tmp_path)
    del files["model.safetensors"]
    ask("client.on_node", with_client(tmp_path), **what)
    assert seen(tmp_path).faults == ["model.safetensors is missing"]
    files["model.safetensors"] = weights_file
    assert "result" in ask("hub.download", ref="main", **what) and seen(tmp_path).faults == []


def test_a_node_without_a_client_says_so(hub, tmp_path):
    assert ask(
        "client.on_node", {"HOME": str(tmp_path), "PATH": "/none"}, **order(hub, tmp_path)
    ) == {"result": False}


def test_a_file_that_the_client_got_wrong_is_downloaded_again(hub, tmp_path):
    what = order(hub, tmp_path)
    hub.files["config.json"] = FILES["config.json"].replace(b"2", b"3")
    ask("client.on_node", with_client(tmp_path), **what)
    assert contents(tmp_path)["config.json"] == hub.files.pop("config.json")
    assert "result" in ask("hub.download", ref="main", **what) and contents(tmp_path) == NEEDED


def test_what_a_killed_client_left_is_resumed_by_range(hub, tmp_path):
    what, digest = order(hub, tmp_path), etag(FILES[FIRST])
    blobs = folder(tmp_path) / "blobs"
    blobs.mkdir(parents=True)
    for word, length in (("0a1b2c3d", 700), ("4e5f6a7b", 500)):
        (blobs / f"{digest}.{word}.incomplete").write_bytes(FILES[FIRST][:length])
    ask("client.on_node", with_client(tmp_path), **what)
    assert ask("hub.download", ref="main", **what)["result"]["moved"] == len(FILES[FIRST]) - 700
    assert contents(tmp_path) == NEEDED and not list(blobs.glob("*.incomplete"))


def test_a_download_waits_for_the_clients_lock(hub, tmp_path):
    lock = Path(cache(tmp_path), "hub/.locks", folder(tmp_path).name, f"{etag(FILES[FIRST])}.lock")
    lock.parent.mkdir(parents=True)
    text = request("hub.download", order(hub, tmp_path) | {"ref": "main"})
    with (
        lock.open("w") as held,
        subprocess.Popen(node.PYTHON, stdin=-1, stdout=-1, text=True) as ours,
    ):
        fcntl.flock(held, fcntl.LOCK_EX)
        ours.stdin.write(text)
        ours.stdin.close()
        note = next(line["note"] for line in map(json.loads, ours.stdout) if "note" in line)
        assert note == f"Waiting for another program, which holds {lock}."
        held.close()
        assert "result" in json.loads(ours.stdout.readlines()[-1])
