"""The variables and images that recipes written for other launchers take for granted.

Those recipes leave them out, so Patchbay provides them too.
"""

import re
import shlex
from collections.abc import Mapping

from cluster.recipes.fields import Supply
from cluster.recipes.recipe import Recipe
from cluster.recipes.values import as_list
from cluster.serving.engines.base import Engine
from cluster.serving.shell import Command

ON_TORCH = ("vllm", "sglang")
ALLOCATOR = "PYTORCH_CUDA_ALLOC_CONF"
GB10 = {"CUTE_DSL_ARCH": "sm_121a"}
COMPILE_CACHES = {
    "CUTE_DSL_CACHE_DIR": "/cache/compiled/cute-dsl",
    "TILELANG_CACHE_DIR": "/cache/compiled/tilelang",
}
KV_CONNECTOR = ("--kv-transfer-config", "--kv-transfer-config.kv_connector", "--kv-offloading-size")

# The tags that eugr's build-and-copy.sh gives, and the images that it pulls for them.
STANDARD, B12X = "eugr/spark-vllm:latest", "eugr/spark-vllm-b12x:latest"
PUBLISHED_TAGS = {"vllm-node": STANDARD, "vllm-node-tf5": STANDARD, "vllm-node-b12x": B12X}
B12X_ARGUMENTS = {"--exp-b12x", "--experimental-b12x"}
IDLE_ARGUMENTS = {"--tf5", "--pre-tf", "--pre-transformers"}
_LOCAL_TAG = re.compile(r"(vllm-node(?:-[\w.-]+)?)(:latest)?")


def env(engine: Engine, command: Command, own: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a recipe gets unless it sets them. `own` are those that it sets."""
    if engine.name not in ON_TORCH:
        return {}
    # vLLM refuses expandable segments beside a KV connector, and torch has a newer name for the
    # variable.
    keeps_allocator = command.get(*KV_CONNECTOR) is not None or "PYTORCH_ALLOC_CONF" in own
    return (
        GB10 | COMPILE_CACHES | ({} if keeps_allocator else {ALLOCATOR: "expandable_segments:True"})
    )


def published_image(recipe: Recipe) -> str:
    """Return the image to pull for one of eugr's local tags, or nothing for any other.

    A recipe with build arguments of its own has none.
    """
    arguments = set(_build_arguments(recipe))
    tag = _LOCAL_TAG.fullmatch(recipe.container)
    if not tag or arguments - B12X_ARGUMENTS - IDLE_ARGUMENTS:
        return ""
    return B12X if arguments & B12X_ARGUMENTS else PUBLISHED_TAGS.get(tag[1], "")


def own_build(recipe: Recipe) -> list[Supply]:
    """Return the image that the owner must build, if none is published for the recipe's tag."""
    image = recipe.container
    if (
        not _LOCAL_TAG.fullmatch(image)
        or published_image(recipe)
        or any(item.image == image for item in recipe.supply)
    ):
        return []
    command = shlex.join(["./build-and-copy.sh", "-t", image, *_build_arguments(recipe)])[:300]
    how = f"In a checkout of eugr/spark-vllm-docker on any node, run: {command}"
    return [Supply(what=f"a build of {image}", how=how, image=image)]


def _build_arguments(recipe: Recipe) -> list[str]:
    return [word for item in as_list(recipe.unread.get("build_args")) for word in str(item).split()]
