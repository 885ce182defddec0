"""The ways to split a model over nodes, by the rules in vLLM's and SGLang's source."""

from collections.abc import Iterator
from typing import NamedTuple

from cluster.recipes import fields
from cluster.recipes.fields import Geometry
from cluster.results import Result, Status
from cluster.serving.service.service import Service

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
        return cls(good.tensor or 1, good.pipeline or 1, good.data or 1, bool(good.expert))

    @property
    def nodes(self) -> int:
        return self.tensor * self.pipeline * self.data

    def __str__(self) -> str:
        sizes = [
            f"{name} {size}" for name, size in zip(self._fields[:3], self, strict=False) if size > 1
        ]
        return (" x ".join(sizes) or "one node") + (" with expert parallel" if self.expert else "")

    def matches(self, bad: fields.Layout) -> bool:
        return all(getattr(bad, name) in (None, value) for name, value in self._asdict().items())

    def overrides(self, service: Service) -> dict[str, str]:
        """What a launch of that service must set to get this layout."""
        now = Layout.of(service)
        sizes = zip(
            ("tensor_parallel", "pipeline_parallel", "data_parallel"), self, now, strict=False
        )
        changed = {name: str(size) for name, size, old in sizes if size != old}
        sized = next(
            (key for key in ("ep_size", "expert_parallel") if key in service.engine.flags), None
        )
        if sized and (self.expert or now.expert):
            return changed | {sized: str(self.tensor if self.expert else 1)}
        return changed | (
            {"enable_expert_parallel": str(self.expert).lower()}
            if self.expert != now.expert
            else {}
        )


def faults(model: Geometry, layout: Layout, engine: str, moe_backend: str = "") -> list[Result]:
    """A failure stops every build of the engine; a warning only some of its kernels."""
    if engine not in SHARDING:
        return []
    found = [*_attention(model, layout), *_experts(model, layout, engine, moe_backend)]
    return [Result("fit.layout", status, (), summary) for status, summary in found]


def valid(model: Geometry, nodes: int, engine: str) -> list[Layout] | None:
    """Those of exactly that many nodes, the widest tensor first. None if the geometry does not say."""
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
    spanned = (one for one in candidates if one.data == 1 or engine == "vllm")
    offered = (
        one
        for one in spanned
        if not one.expert or (model.experts and expert_ranks(one, engine) > 1)
    )
    return [layout for layout in offered if not faults(model, layout, engine)]


def expert_ranks(layout: Layout, engine: str) -> int:
    """vLLM spreads a layer's experts over the data-parallel ranks too."""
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
    if uneven:
        yield "fail", f"The model's {uneven} do not divide among {tensor} tensor ranks."
    elif (kv := model.kv_heads) and not model.latent_dim and kv % tensor and tensor % kv:
        yield (
            "fail",
            (
                f"The model's {kv} KV heads can be neither shared out nor copied evenly to {tensor}"
                " tensor ranks."
            ),
        )
    if model.layers and layout.pipeline > model.layers:
        yield (
            "fail",
            f"The model's {model.layers} layers are too few for {layout.pipeline} pipeline stages.",
        )


def _experts(
    model: Geometry, layout: Layout, engine: str, moe_backend: str
) -> Iterator[tuple[Status, str]]:
    ranks, width = expert_ranks(layout, engine), model.expert_width
    if layout.expert:
        if model.dense_width and not model.experts and engine == "vllm":
            yield "fail", "Expert parallel is on, but the model has no experts."
        elif model.experts and model.experts % ranks and engine == "sglang":
            yield "fail", f"SGLang cannot share {model.experts} experts evenly among {ranks} ranks."
    elif width and width % ranks:
        yield "fail", f"An expert's width of {width} does not divide among {ranks} ranks."
    elif (
        width
        and ranks > 1
        and engine == "vllm"
        and moe_backend in ("", "auto", "flashinfer_cutlass")
    ):
        step = SLICES.get(model.quantization, 1)
        if width // ranks % step:
            need = f"vLLM's usual {model.quantization} kernel needs a multiple of {step}"
            yield (
                "warn",
                (
                    f"Each of {ranks} ranks gets {width // ranks} of an expert's width of {width},"
                    f" and {need}."
                ),
            )
