"""Requests and parses the host facts that matter for a launch: tools, disks and memory.

Wherever it can, it reads a file instead of running a tool.
"""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw, Request
from cluster.nodes.facts.system import clock_cap, grub, meminfo, nccl_exports

BINARY_FOLDERS = ("/usr/bin", "/usr/sbin", "/usr/local/bin", "/snap/bin")
GPU_RUNTIMES = ("nvidia-ctk", "nvidia-container-runtime-hook")
DOCKER_SOCKETS = ("/run/docker.sock", "/run/user/*/docker.sock")
DOCKER_DATA = "/var/lib/docker"
MODEL_CACHE = "~/.cache/huggingface"
COMPILE_CACHES = ("~/.cache/vllm", "~/.cache/flashinfer", "~/.triton")
MODELS = f"{MODEL_CACHE}/hub/models--*"
# A later folder overrides an earlier one.
LOGIND_FOLDERS = ("/usr/lib/systemd", "/usr/local/lib/systemd", "/run/systemd", "/etc/systemd")
LINGER = "/var/lib/systemd/linger"
REBOOT_REQUIRED = "/run/reboot-required"
RESERVE = "/proc/sys/vm/min_free_kbytes"
SHARED_MEMORY = "psm_*"  # in /dev/shm; Python's names for it, as vLLM's workers use

LOGIND_REQUEST = Request(
    files=(
        "/etc/systemd/logind.conf",
        *(f"{folder}/logind.conf.d/*.conf" for folder in LOGIND_FOLDERS),
    ),
    links=(f"{LINGER}/*",),
)
_TOOLS = ("docker", "earlyoom", "update-grub", *GPU_RUNTIMES)
# A link is asked for to learn that a path exists, without reading it.
_PATHS = Request(
    files=(meminfo.PATH, "/proc/cmdline", RESERVE, f"{MODELS}/refs/main"),
    links=(
        *(f"{folder}/{tool}" for tool in _TOOLS for folder in BINARY_FOLDERS),
        *DOCKER_SOCKETS,
        DOCKER_DATA,
        f"/dev/shm/{SHARED_MEMORY}",
        REBOOT_REQUIRED,
        "~/",
        MODEL_CACHE,
        *COMPILE_CACHES,
        f"{MODELS}/snapshots/*",
        f"{MODELS}/blobs/*.incomplete",
        *nccl_exports.PLAIN_FILES,
        *nccl_exports.SHELL_FILES,
        grub.DROP_INS,
    ),
)
REQUEST = LOGIND_REQUEST | clock_cap.FILES_REQUEST | _PATHS


class Disk(NamedTuple):
    kind: str
    free_kb: int


def existing_paths(raw: Raw, *patterns: str) -> list[str]:
    """Return the paths that exist and match these patterns, which `REQUEST` must hold."""
    home = raw.login.get("home", "")
    whole = [home + pattern[1:] if pattern.startswith("~/") else pattern for pattern in patterns]
    return [path for pattern in whole for path in raw.links if fnmatchcase(path, pattern)]


def has_tool(raw: Raw, *tools: str) -> bool:
    return any(f"{folder}/{tool}" in raw.links for tool in tools for folder in BINARY_FOLDERS)


def caches(raw: Raw) -> list[str]:
    return existing_paths(raw, MODEL_CACHE, *COMPILE_CACHES)


def follow_up(raw: Raw) -> Request:
    """Return the commands that depend on which paths `REQUEST` found."""
    cache_folders = caches(raw)
    folders = ["/", *existing_paths(raw, "~/", DOCKER_DATA), *cache_folders]
    commands = {"disks": ["df", "-k", "--output=fstype,avail,file", *folders]}
    if has_tool(raw, "docker"):
        commands["groups"] = ["id", "-nG", raw.login["user"]]
    if has_tool(raw, "earlyoom"):
        commands["earlyoom"] = ["pgrep", "-a", "-x", "earlyoom"]
    paths = existing_paths(raw, *nccl_exports.PLAIN_FILES, *nccl_exports.SHELL_FILES)
    if paths:
        commands[nccl_exports.COMMAND] = nccl_exports.command(paths)
    if cache_folders and raw.login["uid"] != "0":
        first_of_root = ["-uid", "0", "-print", "-quit"]
        commands["root's files"] = ["find", "-H", *cache_folders, "-maxdepth", "5", *first_of_root]
    if existing_paths(raw, f"/dev/shm/{SHARED_MEMORY}"):
        first_of_user = ["-name", SHARED_MEMORY, "-uid", raw.login["uid"], "-print", "-quit"]
        commands["shared memory"] = ["find", "/dev/shm", "-maxdepth", "1", *first_of_user]
    return Request(commands=commands) | clock_cap.follow_up(raw)


def memory(raw: Raw) -> meminfo.Memory:
    return meminfo.parse_meminfo(raw.text(meminfo.PATH))


def printed(raw: Raw, command: str) -> str:
    """Return a command's output, whatever its exit code: df and find print partial results."""
    return raw.commands[command].out.strip() if command in raw.commands else ""


def disks(raw: Raw) -> dict[str, Disk]:
    rows = re.findall(r"^(\S+) +(\d{1,20}) (/.*)$", printed(raw, "disks"), re.MULTILINE)
    return {path: Disk(kind, int(free)) for kind, free, path in rows}


def removes_ipc(raw: Raw) -> bool:
    """Return whether logind deletes the user's shared memory when their last session ends."""
    if int(raw.login.get("uid", 0)) < 1000 or f"{LINGER}/{raw.login['user']}" in raw.links:
        return False
    drop_ins = {
        path.rpartition("/")[2]: text
        for folder in LOGIND_FOLDERS
        for path, text in raw.files.items()
        if path.startswith(f"{folder}/logind.conf.d/")
    }
    texts = "\n".join(
        [raw.text("/etc/systemd/logind.conf"), *(drop_ins[name] for name in sorted(drop_ins))]
    )
    values = re.findall(r"^[ \t]*RemoveIPC[ \t]*=[ \t]*(\w+)", texts, re.MULTILINE)
    return not values or values[-1].lower() not in ("no", "n", "false", "f", "off", "0")
