"""Downloads a model with the hub's own client, `huggingface_hub`, on the node or in an image.

It is no failure here if the client leaves something undone. `hub.download` follows it, checks each
hash and does the rest.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .checked_blobs import checking
from .hub import token_for
from .layout import expect, partials_of, size_of
from .verified_download import STREAMS, Item, report

STALL_SECONDS = 900
XET_MEMORY_KB = 16 << 20  # Xet buffers gigabytes, which a model that is being served may need
# The request comes by standard input, since it holds the token.
# The driver ends when that closes, in a container too.
DRIVER = """
import json, os, sys, threading
from concurrent.futures import ThreadPoolExecutor
ask = json.loads(sys.stdin.readline())
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
os.environ.update(ask["env"])
import huggingface_hub
from huggingface_hub import hf_hub_download
def say(*words): os.write(1, ("patchbay: " + " ".join(words) + "\\n").encode())
def get(name):
    try:
        hf_hub_download(ask["model"], name, revision=ask["commit"],
                        cache_dir=ask["cache"], token=ask["token"] or False)
    except Exception as error:
        text = str(error).replace(ask["token"] or "\\0", "*")
        say("failed", type(error).__name__ + ":", *text.split()[:30])
        raise
say("version", huggingface_hub.__version__)
for names in ask["turns"]:
    with ThreadPoolExecutor(ask["streams"]) as pool:
        list(pool.map(get, names))
os._exit(0)
"""
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".gguf")


def on_node(hub: str, token: str, model: str, folder: str, commit: str, files: list[Item]) -> bool:
    """Run the login user's client, and say whether there is one. Call it before `in_image`."""
    expect(Path(folder), commit, [item.name for item in files])
    ask = _request(hub, token_for(hub, token), model, folder, commit, files)
    return any(
        _drive([python, "-c", DRIVER], ask, Path(folder), files, "on the node")
        for python in _pythons()
    )


def in_image(
    image: str,
    user: str,
    hub: str,
    token: str,
    model: str,
    folder: str,
    commit: str,
    files: list[Item],
) -> bool:
    """Run an image's client, and say whether it has one.

    It runs as `user`, with no GPU and only the models mounted.
    """
    ask = _request(hub, token, model, folder, commit, files)
    ask["env"] |= {"HOME": "/tmp", "HF_HOME": "/tmp/huggingface", "HF_XET_CACHE": "/tmp/xet"}
    argv = ["docker", "run", "--rm", "--interactive", "--pull=never", "--network", "host"]
    argv += ["--user", user, "--cap-drop", "ALL", "--security-opt", "no-new-privileges"]
    argv += ["--volume", f"{ask['cache']}:/hub", "--entrypoint", "python3", image, "-c", DRIVER]
    return _drive(argv, ask | {"cache": "/hub"}, Path(folder), files, f"in {image}")


def _pythons() -> Iterator[str]:
    """Yield the interpreter of each installed `hf` command, and then the node's own."""
    path = f"{Path.home()}/.local/bin:{os.getenv('PATH', '')}"
    commands = (shutil.which(name, path=path) for name in ("hf", "huggingface-cli"))
    for command in filter(None, commands):
        with suppress(OSError), open(command, errors="replace") as file:
            named = re.search(r"/[^\s'\"]+/python[\d.]*", file.read(500))
            if named:
                yield named[0]
    yield "python3"


def _request(
    hub: str, token: str, model: str, folder: str, commit: str, files: list[Item]
) -> dict[str, Any]:
    """Return what to ask of the client.

    Weights that are partly here are left out, since it would start them anew.
    """
    large = [item for item in files if item.name.endswith(_WEIGHTS)]
    new = [
        item.name
        for item in large
        if not any(map(size_of, partials_of(Path(folder, "blobs", item.digest))))
    ]
    # The client links each file as it arrives. With the weights last, a snapshot that has them
    # has the rest too.
    turns = [[item.name for item in files if item not in large], new]
    env = {"HF_ENDPOINT": hub, "HF_HUB_OFFLINE": "0", "TRANSFORMERS_OFFLINE": "0"}
    env |= {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    if _available_kb() < XET_MEMORY_KB:
        env["HF_HUB_DISABLE_XET"] = "1"
    what = {"model": model, "commit": commit, "turns": turns, "streams": STREAMS}
    return {"cache": str(Path(folder).parent), "token": token, "env": env, **what}


def _available_kb() -> int:
    match = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    return int(match[1]) if match else 0


def _drive(
    argv: list[str], ask: dict[str, Any], folder: Path, files: list[Item], where: str
) -> bool:
    """Run the driver and report its progress. Say whether it found the client."""
    with tempfile.TemporaryFile() as output:
        try:
            # It gets its own session, since a cancel kills our process group. If `docker run`
            # were killed while it starts, it would leave its container behind.
            process = subprocess.Popen(
                argv,
                0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        except OSError:
            return False
        with process, checking(folder, files):
            assert process.stdin
            with suppress(BrokenPipeError):
                process.stdin.write(f"{json.dumps(ask)}\n".encode())
            _watch(process, folder, files)
        output.seek(0)
        printed = output.read().decode(errors="replace")
    words = dict(re.findall(r"^patchbay: (\w+) (.+)$", printed, re.MULTILINE))
    if "version" not in words:
        return False
    client = f"huggingface_hub {words['version']} {where}"
    if process.returncode:
        why = words.get("failed", "no more arrived")
        report(note=f"{client} stopped ({why}), so Patchbay downloads the rest.")
    else:
        report(note=f"Used {client}.")
    return True


def _watch(process: Any, folder: Path, items: list[Item]) -> None:
    """Report progress until the process ends, or nothing has arrived for a long time."""

    def arrived() -> int:
        blobs = {folder / "blobs" / item.digest: item.size for item in items}
        return sum(
            min(size, max(map(size_of, [blob, *partials_of(blob)]))) for blob, size in blobs.items()
        )

    kept = last = arrived()
    grew_at = time.monotonic()
    while time.monotonic() - grew_at < STALL_SECONDS:
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
            return
        now = arrived()
        if now != last:
            last = now
            grew_at = time.monotonic()
        report(moved=max(0, now - kept), kept=kept)
