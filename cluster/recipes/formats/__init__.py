"""The recipe formats. Each turns a document into the fields of a `Recipe`."""

from collections.abc import Callable
from typing import Any

from cluster.document import Document
from cluster.recipes.formats import sparkring, sparkrun
from cluster.recipes.values import Referred

# Each gives None for a document that is not in its format.
FORMATS: tuple[Callable[[Document, Referred], dict[str, Any] | None], ...] = (
    sparkring.read,
    sparkrun.read,
)
