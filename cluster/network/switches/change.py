"""Collects the edits for each switch, and writes the script that undoes them."""

from typing import Any

from cluster.network.switches import lossless
from cluster.network.switches.edits import Edit, diff, undoing
from cluster.network.switches.facts import SCHEDULER
from cluster.network.switches.misconfigurations import CHECKS
from cluster.network.switches.survey import Survey

REVERT = "patchbay-revert"  # the scheduler's entry
BACKUP = "patchbay-before"


def changes(survey: Survey, be_lossless: bool | None = None) -> dict[str, list[Edit]]:
    """Return the edits of each switch that needs any. None leaves PFC and ECN as they are."""
    by_switch: dict[str, list[Edit]] = {facts.name: [] for facts in survey.read}
    for fault in (fault for find in CHECKS.values() for fault in find(survey)):
        by_switch[fault.switch] += fault.edits
    for facts in survey.read if be_lossless is not None else ():
        turn = lossless.turn_on if be_lossless else lossless.turn_off
        by_switch[facts.name] += turn(facts, survey.fabric_ports(facts))
    return {name: _merged(edits) for name, edits in by_switch.items() if edits}


def _merged(edits: list[Edit]) -> list[Edit]:
    """Merge the edits of each row into one, so that a link drops only once.

    The merged edit takes the place of the last, so that it follows whatever that one needs.
    """
    rows: dict[tuple[object, ...], Edit] = {}
    for edit in edits:
        key = (edit.action, edit.menu, *edit.where.items())
        # A mere repeat stays in its first place, since later edits may depend on it.
        if key in rows and edit.values.items() <= rows[key].values.items():
            continue
        first = rows.get(key, edit) if edit.action == "add" else rows.pop(key, edit)
        rows[key] = edit._replace(
            values=first.values | edit.values, before=edit.before | first.before
        )
    return list(rows.values())


def commands(edits: list[Edit]) -> str:
    return "".join(f"{edit.command}\n" for edit in edits)


def revert_script(edits: list[Edit]) -> str:
    """Return the script that undoes the edits.

    It may run after any number of them, so a step with nothing to undo must not stop the rest.
    """
    steps = [f":do {{ {edit.command} }} on-error={{}}" for edit in undoing(edits)]
    return "\n".join([*steps, Edit("remove", SCHEDULER, {"name": REVERT}).command])


def describe(name: str, edits: list[Edit]) -> dict[str, Any]:
    return {
        "switch": name,
        "diff": diff(edits),
        "commands": commands(edits),
        "undo": commands(undoing(edits)),
    }
