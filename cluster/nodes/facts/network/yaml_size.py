"""Limits the size of a node's YAML before it is loaded.

A few lines of aliases can expand to more than fits in memory.
"""

from cluster.document import expanded_sizes

MAX_DEPTH = 30
MAX_SIZE = 2**20  # values and their characters, with aliases written out


def is_within_limits(text: str, loader: object) -> bool:
    """Return whether the text is safe to load. Raise as `expanded_sizes` does if it is invalid."""
    return all(
        values + characters <= MAX_SIZE and depth <= MAX_DEPTH
        for _, values, characters, depth in expanded_sizes(text, loader)
    )
