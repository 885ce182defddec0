"""Picks the files of a model repository that an engine loads, by their names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from cluster.serving.engines.base import Weights

SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".gguf")
_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})(\.\w+)")
_NEVER_LOADED = re.compile(
    r"(original|onnx|openvino|coreml|metal|runs)/.*|.*\.(onnx|onnx_data|h5|msgpack|ot|tflite)"
)
_OTHER_FORMAT = re.compile(
    r"(pytorch_model|consolidated|training_args|optimizer|model)[^/]*\.(bin|pt|pth)(\.index\.json)?"
)
_MISTRAL_FORM = re.compile(r"consolidated[^/]*\.safetensors(\.index\.json)?")
_HF_FORM = re.compile(r"model(-[^/]*)?\.safetensors(\.index\.json)?")
_TOKENIZER = re.compile(r"(tokenizer|tekken|vocab)\.\w+(\.\w+)?|.*\.(model|tiktoken)")


def needed(names: Iterable[str], weights: Weights) -> list[str]:
    """Return one format of the weights, or one quantisation, and all that goes with it."""
    names = sorted(names)
    if weights.form == "file":
        return [name for name in names if name == weights.file]
    if weights.file:
        return _quantisation([name for name in names if name.endswith(".gguf")], weights.file)
    names = [name for name in names if not _NEVER_LOADED.fullmatch(name)]
    if weights.form == "tokenizer":
        return [
            name
            for name in names
            if "/" not in name and not name.endswith((*SUFFIXES, ".index.json"))
        ]
    if not any(name.endswith(".safetensors") for name in names):
        return names
    names = [
        name for name in names if not (name.endswith(".gguf") or _OTHER_FORMAT.fullmatch(name))
    ]
    mistral, hf = (
        {name for name in names if form.fullmatch(name)} for form in (_MISTRAL_FORM, _HF_FORM)
    )
    prefers_mistral = _has_weights(mistral) and (weights.form == "any" or not _has_weights(hf))
    if weights.form == "mistral" or prefers_mistral:
        return [name for name in names if name not in hf]
    return [name for name in names if name not in mistral]


def _quantisation(ggufs: list[str], file: str) -> list[str]:
    projectors = [name for name in ggufs if "mmproj" in name.lower()]
    models = [name for name in ggufs if name not in projectors]
    wanted = ("q4_k_m", "q8_0", "") if file == ".gguf" else (file.lower(),)  # llama.cpp's order
    matches = [
        name
        for part in wanted
        for name in models
        if re.search(rf"(?<![a-z]){re.escape(part)}[.-]", name.lower())
    ]
    matches += [name for name in models if wanted[-1] in name.lower()]
    chosen = [name for name in models if matches and _set_of(name) == _set_of(matches[0])]
    return chosen and chosen + sorted(projectors, key=lambda name: "f16" not in name.lower())[:1]


def _set_of(name: str) -> str:
    shard = _SHARD.fullmatch(name)
    return shard[1] if shard else name


def _has_weights(names: Iterable[str]) -> bool:
    return any(name.endswith(SUFFIXES) for name in names)


def gaps(names: list[str], weights: Weights) -> Iterator[str]:
    """Yield what is missing from the needed files."""
    if weights.form == "file":
        if not names:
            yield f"{weights.file} is missing"
    elif weights.form == "tokenizer":
        if not any(map(_TOKENIZER.fullmatch, names)):
            yield "the tokenizer is missing"
    elif not _has_weights(names):
        yield "the weights are missing"
    shards = [
        shard.groups()
        for name in names
        if name.endswith(SUFFIXES) and (shard := _SHARD.fullmatch(name))
    ]
    # Some count their shards from 0, so the number of shards decides.
    for (stem, count, suffix), present in Counter(shards).items():
        if present < int(count):
            due = (f"{stem}-{number:05}-of-{count}{suffix}" for number in range(1, int(count) + 1))
            yield from (f"{name} is missing" for name in due if name not in names)
