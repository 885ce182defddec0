"""Whether a node's Hugging Face cache holds a model."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from cluster.facts.raw import Raw, Request
from cluster.serving.engines.base import Weights

CACHE = ".cache/huggingface"  # in the login user's home
MOUNTED_AT = "/cache/huggingface"
_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.\w+)")
MEASURED = "weights"  # among a node's commands: the sizes of its files, and its free disk
DIGEST = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".gguf")
_NEVER_LOADED = re.compile(r"(original|onnx|openvino|coreml|metal|runs)/.*|.*\.(onnx|onnx_data|h5|msgpack|ot|tflite)")
_OTHER_FORMAT = re.compile(
    r"(pytorch_model|consolidated|training_args|optimizer|model)[^/]*\.(bin|pt|pth)(\.index\.json)?"
)


class File(NamedTuple):
    name: str
    size: int
    digest: str  # empty for one that is not named by its hash


class Snapshot(NamedTuple):
    """The needed files of one revision, on a node or on the hub."""

    commit: str
    files: list[File]
    faults: list[str]
    config: str = ""

    @property
    def weight_bytes(self) -> int:
        loaded = [file for file in self.files if file.name.endswith(_WEIGHTS)]
        return sum(file.size for file in [file for file in loaded if "/" not in file.name] or loaded)


def is_path(weights: Weights) -> bool:
    return weights.name.startswith(("/", "~/", "."))


def cache_of(raw: Raw) -> str:
    return f"{raw.login['home']}/{CACHE}"


def reclaiming(raw: Raw) -> list[str]:
    """The command that gives root's files in the cache to the login user."""
    # With its closing slash a cache that is a link is entered; no link within it is followed.
    return ["chown", "-R", "-h", "--from=0", f"{raw.login['uid']}:{raw.login['gid']}", f"{cache_of(raw)}/"]


def path_on(raw: Raw, weights: Weights) -> str:
    return re.sub(r"^~(?=/)", lambda _: raw.login["home"], weights.name)


def is_repository(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", name, re.ASCII)) and "--" not in name


def folder_on(raw: Raw, name: str) -> str:
    return f"{cache_of(raw)}/{_folder(name)}"


def _folder(name: str) -> str:
    return f"hub/models--{name.replace('/', '--')}"


def name_of(folder: str) -> str:
    return folder.removeprefix("models--").replace("--", "/")


def request(weights: Weights) -> Request:
    if is_path(weights):
        return Request(links=(weights.name,))
    folder = f"~/{CACHE}/{_folder(weights.name)}"
    links = (*(f"{folder}/snapshots/*{'/*' * depth}" for depth in (1, 2, 3)), f"{folder}/blobs/*")
    return Request((f"{folder}/refs/*", f"{folder}/refs/*/*/*"), links)


def measured(raw: Raw) -> dict[str, Any]:
    return dict(json.loads(raw.stdout(MEASURED) or "{}"))


def needed(names: Iterable[str], weights: Weights) -> list[str]:
    """One format of the weights, or one quantisation, and all that goes with it."""
    names = sorted(names)
    ggufs = [name for name in names if name.endswith(".gguf")]
    if weights.file:
        projectors = [name for name in ggufs if "mmproj" in name.lower()]
        models = [name for name in ggufs if name not in projectors]
        wanted = ("q4_k_m", "q8_0", "") if weights.file == ".gguf" else (weights.file.lower(),)  # llama.cpp's order
        matches = [
            name for part in wanted for name in models if re.search(rf"(?<![a-z]){re.escape(part)}[.-]", name.lower())
        ]
        matches += [name for name in models if wanted[-1] in name.lower()]
        chosen = [name for name in models if matches and _set_of(name) == _set_of(matches[0])]
        return chosen and chosen + sorted(projectors, key=lambda name: "f16" not in name.lower())[:1]
    names = [name for name in names if not _NEVER_LOADED.fullmatch(name)]
    if any(name.endswith(".safetensors") for name in names):
        return [name for name in names if name not in ggufs and not _OTHER_FORMAT.fullmatch(name)]
    return names


def _set_of(name: str) -> str:
    return shard[1] if (shard := _SHARD.fullmatch(name)) else name


def _gaps(names: list[str]) -> Iterator[str]:
    if not any(name.endswith(_WEIGHTS) for name in names):
        yield "the weights are missing"
    shards = [shard.groups() for name in names if name.endswith(_WEIGHTS) and (shard := _SHARD.fullmatch(name))]
    for stem, count, suffix in dict.fromkeys(shards):  # some count from 0
        absent = [name for n in range(1, int(count) + 1) if (name := f"{stem}-{n:05}-of-{count}{suffix}") not in names]
        if shards.count((stem, count, suffix)) < int(count):
            yield from (f"{name} is missing" for name in absent)


def offered(listing: dict[str, Any], weights: Weights) -> Snapshot:
    """From the hub's answer, whose names become paths on a node."""
    files = {name: File(name, size, digest) for name, size, digest in listing["files"]}
    names = needed(files, weights)
    odd = [n for n in names if {"", ".", ".."} & set(n.split("/")) or not DIGEST.fullmatch(str(files[n].digest))]
    odd += [] if DIGEST.fullmatch(str(listing["commit"])) else ["its commit"]
    faults = [*_gaps(names), *(f"{name} is listed wrongly" for name in odd)]
    return Snapshot(listing["commit"], [files[name] for name in names], faults, listing["config"])


def commit_on(raw: Raw, weights: Weights) -> str:
    return raw.text(f"{folder_on(raw, weights.name)}/refs/{weights.revision or 'main'}") or weights.revision


def commits_on(raw: Raw, weights: Weights) -> list[str]:
    top = f"{folder_on(raw, weights.name)}/snapshots/"
    return sorted({path.removeprefix(top).partition("/")[0] for path in raw.links if path.startswith(top)})


def snapshot_on(raw: Raw, weights: Weights, commit: str) -> Snapshot:
    folder, facts = folder_on(raw, weights.name), measured(raw).get("files")
    top = f"{folder}/snapshots/{commit}/"
    blobs = {target for path, target in raw.links.items() if path.startswith(f"{folder}/blobs/")}
    targets = {
        path.removeprefix(top): target
        for path, target in raw.links.items()
        if path.startswith(top) and (path in facts if facts is not None else target in blobs or "/blobs/" not in target)
    }
    names = needed(targets, weights)
    files, faults = [], list(_gaps(names))
    for name in names:
        about, blob = (facts or {}).get(top + name, {}), targets[name].rpartition("/")[2]
        files.append(File(name, about.get("size", 0), blob if DIGEST.fullmatch(blob) else ""))
        if about.get("due") not in (None, files[-1].size):
            faults.append(f"{name} has the wrong size")
        beside = name[: name.rfind("/") + 1]
        faults += [f"{beside}{shard} is missing" for shard in about.get("shards", ()) if beside + shard not in targets]
    config = (facts or {}).get(f"{top}config.json", {}).get("text", "")
    return Snapshot(commit, files, list(dict.fromkeys(faults)), config)


def is_held(raw: Raw, weights: Weights) -> bool:
    """The revision's snapshot must exist, with every shard: a download may have stopped, or `main` moved on."""
    if is_path(weights):
        return path_on(raw, weights) in raw.links
    return not snapshot_on(raw, weights, commit_on(raw, weights)).faults
