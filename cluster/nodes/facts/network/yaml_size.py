"""Limits the size of a node's YAML before it is loaded.

A few lines of aliases can expand to more than fits in memory.
"""

import yaml

MAX_DEPTH = 30
MAX_SIZE = 2**20  # values and their characters, with aliases written out


def is_within_limits(text: str) -> bool:
    """Return whether the text is safe to load. Raise PyYAML's error if it is not YAML."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, MAX_SIZE)  # an unknown alias refers to itself
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value)
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        if size > MAX_SIZE or len(opened) > MAX_DEPTH:
            return False
    return True
