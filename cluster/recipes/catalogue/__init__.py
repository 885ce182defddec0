"""The recipes that come with Patchbay, each a YAML file in this folder.

This project has run none of them on a GB10.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cluster.recipes.recipe import Recipe, read_recipe


@dataclass(frozen=True)
class Entry:
    name: str
    text: str
    recipe: Recipe


@cache
def entries() -> dict[str, Entry]:
    paths = sorted(Path(__file__).parent.glob("*.yaml"))
    texts = {path.stem: path.read_text("utf-8") for path in paths}
    return {name: Entry(name, text, read_recipe(text)) for name, text in texts.items()}
