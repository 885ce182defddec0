"""The ways to split a model over nodes, by the rules in vLLM's and SGLang's source."""

from collections.abc import Iterator
from typing import NamedTuple

from cluster.recipes import fields
from cluster.recipes.fields import Geometry
from cluster.results import Result, Status
from cluster.serving.service.service import Service
from cluster.serving.service.settings import DEGREES

SHARDING = ("vllm", "sglang", "trtllm")  # the others split by layer, or check for themselves
# A rank's slice of an expert must be a multiple of this, in the kernel that vLLM picks by default.
SLICES = {"nvfp4": 64, "fp8-block": 128}


class Layout(NamedTuple):
    tensor: int = 1
    pipeline: int = 1
    data: int = 1
    expert: bool = False

    @classmethod
    def of(cls, service: Service) -> "Layout":
        return cls(*service.parallel, service.expert_parallel)

    @classmethod
    def from_good(cls, good: fields.Layout) -> "Layout":
        return cls(*good.sizes, bool(good.expert))

    @property
    def nodes(self) -> int:
        return self.tensor * self.pipeline * self.data

    def __str__(self) -> str:
        sizes = [
            f"{name} {size}" for name, size in zip(self._fields[:3], self, strict=False) if size > 1
        ]
        return (" x ".join(sizes) or "one node") + (" with expert parallel" if self.expert else "")

    def is_known_bad(self, service: Service) -> bool:
        return any(bad.matches(*self) for bad in service.recipe.layouts.bad)

    def overrides(self, service: Service) -> dict[str, str]:
        """Return the settings with which a launch of the service gets this layout."""
        now = Layout.of(service)
        sizes = zip(DEGREES, self, now, strict=False)
        changed = {name: str(size) for name, size, old in sizes if size != old}
        sized = next(
            (key for key in ("ep_size", "expert_parallel") if key in service.engine.flags), None
        )
        if sized and (self.expert or now.expert):
            changed[sized] = str(self.tensor if self.expert else 1)
        elif self.expert != now.expert:
            changed["enable_expert_parallel"] = str(self.expert).lower()
        return changed


def faults(model: Geometry, layout: Layout, engine: str, moe_backend: str = "") -> list[Result]:
    """Return why the model does not divide that way.

    A failure stops every build of the engine, and a warning only some of its kernels.
    """
    if engine not in SHARDING:
        return []
    reasons = [*_attention(model, layout), *_experts(model, layout, engine, moe_backend)]
    return [Result("fit.layout", status, (), summary) for status, summary in reasons]


def valid(model: Geometry, nodes: int, engine: str) -> list[Layout] | None:
    """Return the layouts for exactly that many nodes, the widest tensor split first.

    It is None if the geometry does not say.
    """
    if engine not in SHARDING or not (model.heads and model.layers):
        return None
    divisors = [size for size in range(nodes, 0, -1) if nodes % size == 0]
    candidates = (
        Layout(tensor, pipeline, nodes // tensor // pipeline, expert)
        for tensor in divisors
        for pipeline in divisors
        if nodes % (tensor * pipeline) == 0
        for expert in (False, True)
    )
    return [
        layout
        for layout in candidates
        if layout.data == 1 or engine == "vllm"
        if not layout.expert or (model.experts and expert_ranks(layout, engine) > 1)
        if not faults(model, layout, engine)
    ]


def expert_ranks(layout: Layout, engine: str) -> int:
    """Return how many ranks share a layer's experts. vLLM counts the data-parallel ones too."""
    return layout.tensor * (layout.data if engine == "vllm" else 1)


def _attention(model: Geometry, layout: Layout) -> Iterator[tuple[Status, str]]:
    tensor = layout.tensor
    split = {
        "attention heads": model.heads,
        "linear-attention key heads": model.linear_key_heads,
        "linear-attention value heads": model.linear_value_heads,
        "feed-forward units": model.dense_width,
    }
    uneven = next(
        (f"{count} {what}" for what, count in split.items() if count and count % tensor), None
    )
    kv = None if model.latent_dim else model.kv_heads
    if uneven:
        yield "fail", f"The model's {uneven} do not divide among {tensor} nodes."
    elif kv and kv % tensor and tensor % kv:
        yield "fail", f"The model's {kv} KV heads do not share or copy evenly among {tensor} nodes."
    if model.layers and layout.pipeline > model.layers:
        stages = f"{layout.pipeline} pipeline stages"
        yield "fail", f"The model's {model.layers} layers are too few for {stages}."


def _experts(
    model: Geometry, layout: Layout, engine: str, moe_backend: str
) -> Iterator[tuple[Status, str]]:
    ranks = expert_ranks(layout, engine)
    width = model.expert_width
    if layout.expert:
        if model.dense_width and not model.experts and engine == "vllm":
            yield "fail", "Expert parallel is on, but the model has no experts."
        elif model.experts and model.experts % ranks and engine == "sglang":
            yield "fail", f"SGLang cannot share {model.experts} experts evenly among {ranks} nodes."
    elif width and width % ranks:
        yield "fail", f"An expert's width of {width} does not divide among {ranks} nodes."
    elif (
        width
        and ranks > 1
        and engine == "vllm"
        and moe_backend in ("", "auto", "flashinfer_cutlass")
    ):
        step = SLICES.get(model.quantization, 1)
        if width // ranks % step:
            need = f"vLLM's usual {model.quantization} kernel needs a multiple of {step}"
            share = f"{width // ranks} of an expert's width of {width}"
            yield "warn", f"Each of {ranks} nodes gets {share}, and {need}."
