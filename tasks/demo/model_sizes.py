"""The sizes of the demo hub's made-up models."""

import re

BYTES_A_PARAMETER = 1  # as in FP8
UNNAMED_BILLIONS = 1


def bytes_of(model: str) -> int:
    """Returns the size of its weights, from the billions of parameters in its name."""
    named = re.search(r"-([0-9]{1,4})b\b", model, re.IGNORECASE)
    return (int(named[1]) if named else UNNAMED_BILLIONS) * 10**9 * BYTES_A_PARAMETER
