"""The recipes that come with Patchbay, one a YAML file in this folder. None has been run on a GB10 by this project."""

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
    texts = {
        path.stem: path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.yaml"))
    }
    return {name: Entry(name, text, read_recipe(text)) for name, text in texts.items()}
