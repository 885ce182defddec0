"""What to change on each switch, and the script with which a switch takes that back."""

from collections.abc import Mapping
from typing import Any

from cluster.network.switches import lossless
from cluster.network.switches.edits import Edit, diff, undoing
from cluster.network.switches.facts import SCHEDULER
from cluster.network.switches.misconfigurations import TRAPS
from cluster.network.switches.survey import Survey

REVERT = "patchbay-revert"  # the scheduler's entry
BACKUP = "patchbay-before"

Changes = Mapping[str, list[Edit]]


def changes(survey: Survey, be_lossless: bool | None = None) -> dict[str, list[Edit]]:
    """By switch, for those that need any. None leaves PFC and ECN as they are."""
    found: dict[str, list[Edit]] = {facts.name: [] for facts in survey.read}
    for fault in (fault for find in TRAPS.values() for fault in find(survey)):
        found[fault.switch] += fault.edits
    for facts in survey.read if be_lossless is not None else ():
        turn = lossless.turn_on if be_lossless else lossless.turn_off
        found[facts.name] += turn(facts, survey.fabric_ports(facts))
    return {name: _merged(edits) for name, edits in found.items() if edits}


def _merged(edits: list[Edit]) -> list[Edit]:
    """One edit a row, so that a link bounces once. It takes the last one's place, after what that one needs."""
    rows: dict[tuple[object, ...], Edit] = {}
    for edit in edits:
        key = (edit.action, edit.menu, *edit.where.items())
        if (
            key in rows and edit.values.items() <= rows[key].values.items()
        ):  # what follows its first mention may depend on it
            continue
        first = rows.get(key, edit) if edit.action == "add" else rows.pop(key, edit)
        rows[key] = edit._replace(
            values=first.values | edit.values, before=edit.before | first.before
        )
    return list(rows.values())


def commands(edits: list[Edit]) -> str:
    return "".join(f"{edit.command}\n" for edit in edits)


def revert_script(edits: list[Edit]) -> str:
    """It may run after any number of the edits, so a step that has nothing to undo must not stop the rest."""
    steps = [f":do {{ {edit.command} }} on-error={{}}" for edit in undoing(edits)]
    return "\n".join([*steps, Edit("remove", SCHEDULER, {"name": REVERT}).command])


def describe(name: str, edits: list[Edit]) -> dict[str, Any]:
    return {
        "switch": name,
        "diff": diff(edits),
        "commands": commands(edits),
        "undo": commands(undoing(edits)),
    }
