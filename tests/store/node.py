"""Runs the node's program, and the hub's real client, in a home folder that stands for a node."""

import glob
import json
import os
import subprocess
import sys
from pathlib import Path

from cluster.nodes.facts.raw import Output, Raw
from cluster.serving import weights
from cluster.serving.artifacts import transfers
from cluster.serving.engines.base import Weights
from tasks.serving.artifacts.store_client import request
from tests.support.hub import COMMIT, SHARDS

TOKEN, TINY = "hf_" + "t" * 30, Weights("acme/tiny")
PYTHON = [sys.executable, *transfers.PYTHON[1:]]
FIRST, SECOND = SHARDS


def said(verb, env=None, /, **arguments):
    options = {"capture_output": True, "text": True, "check": True, "env": env or {}}
    return [
        json.loads(line)
        for line in subprocess.run(
            PYTHON, input=request(verb, arguments), **options
        ).stdout.splitlines()
    ]


def ask(verb, env=None, /, **arguments):
    return said(verb, env, **arguments)[-1]


def cache(home):
    return str(home / weights.CACHE)


def folder(home, model="acme/tiny"):
    return home / weights.CACHE / "hub" / weights.folder_of(model)


def contents(home, model="acme/tiny"):
    return {
        path.name: path.read_bytes()
        for path in (folder(home, model) / "snapshots" / COMMIT).iterdir()
    }


def facts(home):
    """Returns what a launch would read of the node's cache."""
    asked = weights.request(TINY)
    files, links = (
        [path for one in some for path in glob.glob(f"{home}{one[1:]}")]
        for some in (asked.files, asked.links)
    )
    sizes = ask("local_cache.measure", cache=cache(home), folders=[str(folder(home))])["result"]
    texts = {path: Path(path).read_text() for path in files if os.path.isfile(path)}
    targets = {path: os.path.realpath(path) for path in links}
    return Raw(
        texts, targets, {weights.MEASURED: Output(0, json.dumps(sizes))}, {"home": str(home)}
    )


def seen(home):
    return weights.snapshot_on(facts(home), TINY, COMMIT)


def order(hub, home):
    """Returns the arguments for downloading `main`."""
    access = {"hub": hub.url, "token": TOKEN, "model": "acme/tiny"}
    offer = weights.offered(ask("hub.describe", revision="main", **access)["result"], TINY)
    return access | {"folder": str(folder(home)), "commit": offer.commit, "files": offer.files}


def download(hub, home, cut_at=None):
    what = order(hub, home)
    hub.cut_at = cut_at
    return ask("hub.download", ref="main", **what)


def copy(source, home):
    ends = {"source": str(folder(source)), "folder": str(folder(home))}
    return ask(
        "peer.copy_model", argv=PYTHON, commit=COMMIT, ref="main", files=seen(source).files, **ends
    )


def client(home, expression, hub=None, **env):
    """Returns what `huggingface_hub` makes of an expression: offline, unless it is given a hub."""
    env |= {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN} if hub else {"HF_HUB_OFFLINE": "1"}
    program = (
        "from huggingface_hub import hf_hub_download, scan_cache_dir,"
        f" snapshot_download\nprint({expression})"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=env | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    return done.stdout.strip()
