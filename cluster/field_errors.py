"""Says in plain words why pydantic refused a value."""

from collections.abc import Iterable, Mapping
from typing import Any

# By pydantic's type of error. The braces are filled from the error's context.
_CAUSES = {
    "missing": "is needed",
    "extra_forbidden": "is not a known field",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be less than {lt}",
    "less_than_equal": "must be at most {le}",
    "string_too_short": "needs {min_length} or more characters",
    "string_too_long": "may have at most {max_length} characters",
    "too_short": "needs {min_length} or more values",
    "too_long": "may have at most {max_length} values",
    "string_pattern_mismatch": "is not in the expected form",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "value_error": "is wrong: {error}",
}
# By the first word of any other type, such as `int_parsing`.
_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "dict": "a set of names with values",
    "model": "a set of names with values",
}


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Return a sentence for each of pydantic's errors."""
    return " ".join(dict.fromkeys(map(_sentence, errors)))


def _sentence(error: Mapping[str, Any]) -> str:
    path = error["loc"]
    name = ".".join(part for part in path if isinstance(part, str))[:100]
    context = error.get("ctx", {})
    if not name and "error" in context:  # a rule across several fields
        cause = str(context["error"])
        return f"{cause[:1].upper()}{cause[1:]}."
    subject = f"“{name}”" if name else "The request"
    if path and isinstance(path[-1], int):
        subject = f"Each value of {subject}"
    return f"{subject} {cause_of(error)}."


def cause_of(error: Mapping[str, Any]) -> str:
    """Return what is wrong with the value, such as "must be a whole number"."""
    expected = _TYPES.get(error["type"].partition("_")[0])
    cause = _CAUSES.get(error["type"], f"must be {expected}" if expected else "cannot be read")
    return cause.format_map(error.get("ctx", {}))
