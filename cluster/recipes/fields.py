"""The fields of a recipe that have fields of their own. docs/recipes.md describes each."""

import re
from ipaddress import IPv4Network
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from cluster.document import plain_key
from cluster.recipes.values import (
    MAX_NODES,
    Commit,
    ContainerPath,
    Count,
    Defaults,
    Image,
    InnerPath,
    Link,
    ModelName,
    Part,
    Revision,
    Size,
    Text,
    Texts,
    Variables,
    as_list,
    matching,
)

MODS_AT = "/workspace/mods"
TransportName = Literal["pair", "switch", "ring3", "ring", "ring-patched", "sircl", "mesh", "dgpp"]
Degree = Annotated[int, Field(ge=1, le=MAX_NODES)]
Filled = Annotated[Text, Field(min_length=1)]
_Listed = BeforeValidator(as_list)


class Need(Part):
    """Something that the recipe relies on and Patchbay does not provide. While it stands, no launch begins."""

    what: Filled
    fix: Text = "Provide it, then remove it from `needs`."


class Mod(Part):
    """A folder whose `run.sh` runs in every container before the engine."""

    reference: Annotated[
        Filled, matching(r"[\w@~./+ -]{1,300}(?<![/.])/?", "a folder's name, such as mods/fix-chat")
    ]

    @property
    def name(self) -> str:
        return self.reference.rstrip("/").rpartition("/")[2]

    @property
    def folder(self) -> str:
        """Among the recipe's files."""
        return f"mods/{self.name}"

    @property
    def at(self) -> str:
        return f"{MODS_AT}/{self.name}"


class Step(Part):
    """One of `pre_exec`: shell code, or a copy of some of the recipe's files."""

    run: Text = ""
    copied: Text = Field("", alias="copy")
    dest: ContainerPath = ""
    source_host: Text = ""

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if bool(self.run) == bool(self.copied):
            raise ValueError("must be a command, or have `copy`")
        return self


class Executor(Part):
    """Docker's options, as the author asked for them. None and empty mean that nothing was asked."""

    entrypoint: Text | None = None
    user: Text = ""
    privileged: bool | None = None
    gpus: Text = ""
    ipc: Text = ""
    network: Text = ""
    shm_size: Text = ""
    memory_limit: Text = ""
    auto_remove: bool | None = None
    restart_policy: Text = ""
    security_opt: Texts = []
    cap_add: Texts = []
    ulimit: Texts = []
    devices: Texts = []
    labels: Texts = []


class Entry(Part):
    name: Filled  # may be a placeholder, such as {model}
    revision: Revision = ""
    target: Annotated[list[int], _Listed] = [-1]  # ranks; -1 is every one


class Spread(Part):
    enabled: bool = True
    entries: Annotated[list[Entry], _Listed] = []


class Distribution(Part):
    models: Spread = Spread()
    containers: Spread = Spread()


def _halves(value: object) -> str:
    word = str(value).strip().lower()
    return {"1": "one", "2": "both", "two": "both"}.get(word, word)


def _range(text: str) -> str:
    try:
        return text and str(IPv4Network(text, strict=False))
    except ValueError:
        raise ValueError("must be a range of addresses, such as 10.10.0.0/16") from None


class TransportOptions(Part):
    """What changes when the recipe runs over one transport."""

    note: Text = ""
    library: ContainerPath = ""
    sha256: Annotated[Text, matching(r"[0-9a-f]{64}", "64 hexadecimal digits")] = (
        ""  # of the library
    )
    preload: Annotated[list[ContainerPath], _Listed] = []  # before the library
    container: Image = ""
    env: Variables = {}
    defaults: Defaults = {}
    halves: Annotated[Literal["", "one", "both"], BeforeValidator(_halves)] = (
        ""  # of each port, for the ranks
    )
    subnets: Annotated[Text, AfterValidator(_range)] = (
        ""  # the fabric's addresses must lie in this range
    )


def by_name(value: object) -> dict[str, Any]:
    """A list of names stands for those transports without options."""
    named = value if isinstance(value, dict) else dict.fromkeys(map(str, as_list(value)))
    return {
        str(name).strip().lower().replace("_", "-"): options or {}
        for name, options in named.items()
    }


class Layout(Part):
    """In a bad layout, a size that is left out matches any. In a good one it is 1."""

    tensor: Degree | None = None
    pipeline: Degree | None = None
    data: Degree | None = None
    expert: bool | None = None
    reason: Text = ""
    defaults: Defaults = {}


class Layouts(Part):
    good: Annotated[list[Layout], _Listed] = []
    bad: Annotated[list[Layout], _Listed] = []


class Mount(Part):
    """A file or folder of each node, in its container."""

    source: Annotated[
        Filled,
        matching(r"(~/|/)[^:,\x00-\x1f]{0,500}", "a path on the node that begins with / or ~/"),
    ]
    target: ContainerPath
    read_only: bool = True

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        """Docker's `source:target:ro`."""
        source, target, mode = (
            *re.sub(r"^\$\{?HOME\}?/", "~/", text.strip()).split(":", 2),
            "",
            "",
        )[:3]
        return {"source": source, "target": target or source, "read_only": "ro" in mode.split(",")}


KernelVersion = Annotated[
    Text, matching(r"\d+(\.\d+)*[\w.+-]*", "a kernel's version, such as 6.17.0-1032")
]


class BadKernel(Part):
    version: Annotated[KernelVersion, Field(min_length=1)]  # how `uname -r` begins
    reason: Text = ""
    unless_cmdline: Text = ""  # a boot option that mends it


class Kernel(Part):
    min: KernelVersion = ""
    max: KernelVersion = ""
    bad: Annotated[list[BadKernel], _Listed] = []


class Source(Part):
    url: Link = ""
    author: Text = ""
    licence: Text = ""
    model_licence: Text = ""
    commit: Revision = ""

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, value: object) -> object:
        if isinstance(value, dict):
            return {
                plain_key(key).replace("license", "licence"): item for key, item in value.items()
            }
        return value


class Taken(Part):
    """A file or folder that is kept with the recipe, under `path`."""

    path: InnerPath
    at: ContainerPath = ""  # empty for a mod, which has its own place
    repository: Text = ""  # empty if it lies beside the recipe
    commit: Commit = ""

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if self.repository and not self.commit:
            raise ValueError("needs the `commit` at which to take it")
        return self


class Supply(Part):
    """What the owner must bring. With `image`, `path` or `secret`, its presence can be checked."""

    what: Filled
    how: Text = ""
    image: Image = ""
    path: Text = ""
    secret: Text = ""


class ExtraWeights(Part):
    model: ModelName
    revision: Revision = ""
    role: Text = "drafter"
    size_gib: Size | None = None
    licence: Text = ""


class Geometry(Part):
    """For planning before any node holds the model's config.json."""

    size_gib: Size | None = None
    parameters: Text = ""
    layers: Count | None = None
    heads: Count | None = None
    kv_heads: Count | None = None
    head_dim: Count | None = None
    hidden_size: Count | None = None
    experts: Count | None = None
    active_experts: Count | None = None
    expert_width: Count | None = None
    linear_key_heads: Count | None = None
    linear_value_heads: Count | None = None
    attention_layers: Count | None = None  # those whose cache grows with every token
    latent_dim: Count | None = (
        None  # what latent attention caches for a token and layer, in place of keys and values
    )
    dense_width: Count | None = None
    max_context: Count | None = None
    quantization: Text = ""  # nvfp4 and fp8-block have rules of their own
    kv_dtype: Text = ""  # the checkpoint's, which `auto` takes
    lookup_tables: bool = False  # n-gram embeddings, which some engines read from disk
    kv_bytes_per_token: Count | None = (
        None  # all heads and layers together; it replaces the formula
    )


class Speed(Part):
    """Somebody else's measurement."""

    tokens_per_second: Size
    credit: Filled
    workload: Text = ""
    streams: Count = 1
    nodes: Degree | None = None
    transport: TransportName | None = None
    url: Link = ""
    note: Text = ""
