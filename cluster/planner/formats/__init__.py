"""Reads a cluster file: Patchbay's own, NVIDIA's `nodes_info`, or sparkrun's."""

from cluster.document import Malformed, read_document
from cluster.planner.design import Design
from cluster.planner.formats import nvidia, own, sparkrun
from cluster.planner.formats.place import Place, unreadable
from cluster.planner.writing import MARK
from cluster.results import Result

MAX_BYTES = 256 * 1024  # room for the longest note on every node and cable
# By the field that tells the formats apart.
READERS = {MARK: own.read, "nodes_info": nvidia.read, "hosts": sparkrun.read}


def read_design(text: str) -> tuple[Design, list[Result]]:
    """Return the file's design, and remarks on it. Raise a `Problem` with the line and cause."""
    try:
        document = read_document(text, MAX_BYTES)
    except Malformed as fault:
        raise unreadable(fault.cause, fault.line, fault.fix) from None
    reader = next((reader for field, reader in READERS.items() if field in document.data), None)
    if reader is None:
        fix = (
            f"Patchbay's own has the line `{MARK}:"
            " 1`, NVIDIA's has `nodes_info`, and sparkrun's has `hosts`."
        )
        raise unreadable("is in no format that Patchbay reads", fix=fix)
    design, remarks = reader(Place(document, (), document.data))
    repeats = [Result("import.repeat", "warn", (), note) for note in document.notes[:10]]
    return design, repeats + remarks
