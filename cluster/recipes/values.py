"""The kinds of value that a recipe's fields hold."""

import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cluster.document import plain_key

MAX_NODES = 64


def as_text(value: object) -> str:
    """A value as a command line or the environment takes it."""
    try:
        text = (
            value
            if isinstance(value, str)
            else json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        )
    except TypeError:
        raise ValueError("must be text, a number, a list or a mapping") from None
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise ValueError("holds a character that no command can take")
    return text


def scalar(value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"must be text, not a {'list' if isinstance(value, list) else 'mapping'}")
    return as_text(value).strip()


def pairs(value: object) -> dict[str, Any]:
    """Also takes a list of `NAME=value`, as Docker Compose does. A name without a value is left out."""
    if isinstance(value, list) and all(isinstance(item, str) and "=" in item for item in value):
        value = dict(item.split("=", 1) for item in value)
    if not isinstance(value, dict):
        raise ValueError("must be a mapping, with one `name: value` a line")
    return {str(name).strip(): item for name, item in value.items() if item is not None}


def _setting(value: object) -> object:
    as_text(value)
    return value


def matching(pattern: str, wanted: str) -> AfterValidator:
    def check(text: str) -> str:
        if text and not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"must be {wanted}")
        return text

    return AfterValidator(check)


def as_list(value: object) -> list[Any]:
    """One item may be written without its dash."""
    return [
        item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")
    ]


def _inside(text: str) -> str:
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if not parts or text[0] in "/~" or ".." in parts or re.search(r"[\x00-\x1f\\]", text):
        raise ValueError("must be a path inside the recipe's folder or repository, without `..`")
    return "/".join(parts)


Text = Annotated[str, BeforeValidator(scalar)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
VariableName = Annotated[
    str, Field(min_length=1), matching(r"[A-Za-z_]\w*", "named with letters, digits and _")
]
Variables = Annotated[
    dict[VariableName, Annotated[str, BeforeValidator(as_text)]], BeforeValidator(pairs)
]
Defaults = Annotated[dict[str, Annotated[Any, AfterValidator(_setting)]], BeforeValidator(pairs)]
ModelName = Annotated[
    Text,
    Field(min_length=1),
    matching(r"[\w~/][\w./:@+-]{0,254}", "a name like org/model, or a path"),
]
Revision = Annotated[Text, matching(r"\w[\w./-]{0,99}", "a branch, tag or commit")]
Image = Annotated[Text, matching(r"\w[\w./:@-]{0,400}", "an image's name, such as org/image:tag")]
Commit = Annotated[Text, matching(r"[0-9a-f]{40}|[0-9a-f]{64}", "a whole commit id, of 40 digits")]
Link = Annotated[Text, matching(r"https?://\S{1,500}", "an address that begins https://")]
InnerPath = Annotated[Text, AfterValidator(_inside)]
ContainerPath = Annotated[
    Text, matching(r"(?!.*/\.\.(/|$))/[^:,\x00-\x1f]{1,500}", "a path that begins with /")
]
Count = Annotated[int, Field(ge=1, le=10**9)]
Size = Annotated[float, Field(ge=0, le=10**6)]


class Part(BaseModel):
    """A mapping within a recipe. Its first field may stand for it, and its keys may be spelt in any case."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _plainly(cls, value: object) -> object:
        if isinstance(value, str):
            return cls.from_text(value)
        if isinstance(value, dict):
            return {plain_key(key): item for key, item in value.items() if item is not None}
        return value

    @classmethod
    def from_text(cls, text: str) -> dict[str, Any]:
        return {next(iter(cls.model_fields)): text}


def fraction(text: str) -> float | None:
    """Returns the number if it is above 0 and at most 1."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 < number <= 1 else None
