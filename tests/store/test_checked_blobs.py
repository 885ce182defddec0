"""A blob that was hashed while the hub's client ran is trusted only while it is unchanged."""

import hashlib
import time

import pytest

from tasks.store import checked_blobs, layout, verified_download
from tasks.store.verified_download import Item

RIGHT, WRONG = b"right" * 100, b"wrong" * 100
ITEM = Item("model.safetensors", len(RIGHT), hashlib.sha256(RIGHT).hexdigest())


def arrive(folder, data):
    """Writes the blob as a client would, and returns what was recorded meanwhile."""
    (folder / "blobs").mkdir(exist_ok=True)
    (folder / "blobs" / ITEM.digest).write_bytes(data)
    with checked_blobs.checking(folder, [ITEM]):
        time.sleep(3 * checked_blobs.PAUSE_SECONDS)
    return (folder / checked_blobs.RECORD).exists()


def finish(folder):
    moved = layout.save_model(folder, "c0" * 20, "main", [ITEM], lambda item, offset: [RIGHT])
    assert (folder / "blobs" / ITEM.digest).read_bytes() == RIGHT
    assert not (folder / checked_blobs.RECORD).exists()
    return moved["moved"]


@pytest.fixture
def recorded(tmp_path):
    assert any(arrive(tmp_path, RIGHT) for _ in range(20))
    return tmp_path


def test_a_right_blob_is_hashed_once(recorded, monkeypatch):
    monkeypatch.delattr(verified_download, "digest_of")
    assert finish(recorded) == 0


def test_a_blob_that_changed_after_its_check_is_downloaded_again(recorded):
    (recorded / "blobs" / ITEM.digest).write_bytes(WRONG)
    assert finish(recorded) == len(RIGHT)


def test_a_wrong_blob_is_not_recorded(tmp_path):
    assert not arrive(tmp_path, WRONG)
    assert finish(tmp_path) == len(RIGHT)
