"""A recipe, whatever format it came in."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from cluster.document import MAX_BYTES, Document, Malformed, read_document
from cluster.recipes import fields
from cluster.recipes.fields import Need
from cluster.recipes.formats import FORMATS
from cluster.recipes.formats.referred import Referred, nothing
from cluster.recipes.pasted_commands import refuse_command_line
from cluster.recipes.values import (
    MAX_NODES,
    Defaults,
    Image,
    ModelName,
    Revision,
    Size,
    Text,
    Texts,
    Variables,
    as_list,
    as_text,
    matching,
)
from cluster.results import Problem, Problems

__all__ = ["MAX_NODES", "Need", "Recipe", "as_text", "read_recipe", "recipe_in"]

DESCRIPTIVE = (
    "description",
    "metadata",
    "source",
    "geometry",
    "speeds",
    "remarks",
    "post_exec",
    "post_commands",
)
_CAUSES = {
    "missing": "is missing",
    "extra_forbidden": "is not a field that Patchbay knows",
    "model_type": "must be a mapping, with one `name: value` a line",
    "string_too_short": "is empty",
    "too_short": "is empty",
}
DEFAULT_FLOOR_GIB = 1.0  # healthy recipes are published that leave only 2
_Listed = BeforeValidator(as_list)


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True)

    model: ModelName
    model_revision: Revision = ""
    runtime: Annotated[
        Text, matching(r"[\w. -]{1,40}", "an engine's name, such as vllm or llama-cpp")
    ] = ""
    container: Image = ""
    description: Text = ""
    command: Text = ""
    defaults: Defaults = {}
    env: Variables = {}
    min_nodes: int = Field(1, ge=1, le=MAX_NODES)
    max_nodes: int | None = Field(None, ge=1)
    metadata: dict[str, Any] = {}

    mods: Annotated[list[fields.Mod], _Listed] = []
    pre_exec: Annotated[list[fields.Step], _Listed] = []
    post_exec: Texts = []
    post_commands: Texts = []  # kept to be shown, never run
    executor_config: fields.Executor = fields.Executor()
    distribution_config: fields.Distribution = fields.Distribution()

    transports: Annotated[
        dict[fields.TransportName, fields.TransportOptions], BeforeValidator(fields.by_name)
    ] = {}
    layouts: fields.Layouts = fields.Layouts()
    mounts: Annotated[list[fields.Mount], _Listed] = []
    memory_floor_gib: Size | None = None
    kernel: fields.Kernel = fields.Kernel()
    source: fields.Source = fields.Source()
    files: Annotated[list[fields.Taken], _Listed] = []
    supply: Annotated[list[fields.Supply], _Listed] = []
    extra_weights: Annotated[list[fields.ExtraWeights], _Listed] = []
    geometry: fields.Geometry = fields.Geometry()
    speeds: Annotated[list[fields.Speed], _Listed] = []

    needs: Annotated[list[Need], _Listed] = []
    remarks: Texts = []  # the author's `notes`
    unread: dict[str, Any] = {}  # kept only so that an export has them
    notes: list[str] = []  # what reading it found

    @property
    def floor_gib(self) -> float:
        """The memory that must stay available on each node. 0 turns the guard off."""
        return DEFAULT_FLOOR_GIB if self.memory_floor_gib is None else self.memory_floor_gib


def read_recipe(text: str, referred: Referred = nothing) -> Recipe:
    """Raises a Problem that gives the line and the cause."""
    return recipe_in(recipe_document(text), referred)


def recipe_document(text: str) -> Document:
    """Read a recipe's YAML or JSON. If it is a command instead, the error says so."""
    if len(text) <= MAX_BYTES:
        refuse_command_line(text)
    return read_document(text)


def recipe_in(document: Document, referred: Referred = nothing) -> Recipe:
    found = next(
        (found for read in FORMATS if (found := read(document, referred)) is not None), None
    )
    if found is None:
        fix = "Write it as sparkrun's or eugr's YAML, or SparkRing's JSON."
        raise Malformed("is in no format that Patchbay reads", fix=fix)
    recipe, dropped = _validated(document, found)
    if recipe.max_nodes and recipe.max_nodes < recipe.min_nodes:
        cause = f"it needs at least {recipe.min_nodes} nodes but allows at most {recipe.max_nodes}"
        raise Malformed(cause, document.line_of("max_nodes") or document.line_of("solo_only") or 1)
    notes = [*document.notes, *recipe.notes, *dropped]
    return recipe.model_copy(update={"notes": notes})


def _validated(document: Document, found: dict[str, Any]) -> tuple[Recipe, list[str]]:
    """A fault in a field that changes no launch costs only that field."""
    try:
        return Recipe.model_validate(found), []
    except ValidationError as error:
        faults = [
            (str(fault["loc"][0]), _explain(document, dict(fault)).result)
            for fault in error.errors()
        ]
    grave = [result for field, result in faults if field not in DESCRIPTIVE]
    if grave:
        raise Problems(grave[:10])
    notes = {
        field: f"{result.summary} So `{field}` is ignored." for field, result in reversed(faults)
    }
    return Recipe.model_validate({key: found[key] for key in found.keys() - notes.keys()}), list(
        notes.values()
    )


def _explain(document: Document, fault: dict[str, Any]) -> Problem:
    path = [str(part) for part in fault["loc"] if part != "[key]"]
    if fault["type"] == "missing" and len(path) == 1:
        return Malformed(f"has no `{path[0]}`", fix=f"Add a line that begins `{path[0]}:`.")
    cause = _CAUSES.get(fault["type"]) or re.sub(r"^(Value error,|Input|String) ", "", fault["msg"])
    name = ".".join(part for part in path if not part.isdecimal())
    return Malformed(f"`{name[:80]}` {cause}", document.line_of(*path) or 1)
