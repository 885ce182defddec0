"""`Edit`: one change to a RouterOS menu, with its console command and its undo."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from cluster.network.switches.facts import Row, SwitchFacts, gbps

Values = dict[str, str | None]  # None unsets
Action = Literal["set", "add", "remove"]

_OPPOSITES: dict[Action, Action] = {"set": "set", "add": "remove", "remove": "add"}

_CONSOLE_WORDS = {"true": "yes", "false": "no"}
# Where a menu shows no value for these, they are unset. Any other is merely hidden, as `speed` is
# while negotiating.
_UNSETTABLE = ("path-cost", "internal-path-cost", "egress-rate-")
_LISTS = ("tagged",)  # these may be empty, and have no order


class Edit(NamedTuple):
    action: Action
    menu: str
    where: Row  # finds its row; by names, since a row that is added again has another id
    values: Values = {}
    before: Values = {}

    @property
    def command(self) -> str:
        menu = "/" + self.menu.replace("/", " ")
        row = f"[find {_pairs(self.where)}]"
        if self.action == "add":
            return f"{menu} add {_pairs({**self.where, **self.values})}"
        return f"{menu} {self.action} {row} {_pairs(self.values)}".rstrip()

    @property
    def undone(self) -> "Edit":
        return Edit(_OPPOSITES[self.action], self.menu, self.where, self.before, self.values)

    def holds(self, facts: SwitchFacts) -> bool:
        """Return whether the switch shows this edit as made."""
        row = facts.row(self.menu, self.where)
        if self.action == "remove":
            return not row
        return bool(row) and all(
            _same(key, row.get(key), value) for key, value in self.values.items()
        )


def _same(key: str, actual: str | None, wanted: str | None) -> bool:
    if key.startswith("egress-rate"):
        return gbps(actual or "") == gbps(wanted or "")
    if key in _LISTS:
        return set((actual or "").split(",")) == set((wanted or "").split(","))
    shown = _CONSOLE_WORDS.get(actual or "", actual or None)
    return shown == _CONSOLE_WORDS.get(wanted or "", wanted)


def ensure(facts: SwitchFacts, menu: str, where: Row, values: Values) -> list[Edit]:
    """Return the edit that gives the row these values, or adds it. Empty if it has them."""
    row = facts.row(menu, where)
    if not row:
        return [Edit("add", menu, where, values)]
    changed = {key: value for key, value in values.items() if not _same(key, row.get(key), value)}
    before = {
        key: row.get(key) or None for key in changed if row.get(key) or key.startswith(_UNSETTABLE)
    }
    before |= {key: row.get(key, "") for key in changed if key in _LISTS}
    return [Edit("set", menu, where, changed, before)] if changed else []


def remove(facts: SwitchFacts, menu: str, where: Row, keys: Iterable[str]) -> list[Edit]:
    """Return the edit that removes the row, if it exists. `keys` are what would bring it back."""
    row = facts.row(menu, where)
    before: Values = {key: row[key] for key in keys if key in row}
    return [Edit("remove", menu, where, {}, before)] if row else []


def undoing(edits: Iterable[Edit]) -> list[Edit]:
    return [edit.undone for edit in reversed(list(edits)) if edit.action != "set" or edit.before]


def quoted(text: str) -> str:
    """Quote a value for a RouterOS script. Names are the owner's, and may hold anything."""
    text = _CONSOLE_WORDS.get(text, text)
    if text.isascii() and text.replace("-", "").replace(".", "").isalnum():
        return text
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\$?' else f"\\{byte:02X}"
        for byte in text.encode(errors="replace")
    )
    return f'"{escaped}"'


def _pairs(values: Values | Row) -> str:
    return " ".join(
        f"!{key}" if value is None else f"{key}={quoted(value)}" for key, value in values.items()
    )


def diff(edits: Iterable[Edit]) -> str:
    """Return the edits as a unified diff: each row that changes, with its old and new values."""
    lines = []
    for edit in edits:
        lines.append(f"@@ /{edit.menu.replace('/', ' ')} {_pairs(edit.where)} @@")
        old = {key: value for key, value in sorted(edit.before.items()) if value is not None}
        new = dict(sorted(edit.values.items()))
        if old or edit.action == "remove":
            lines.append(f"-{_pairs(old or edit.where)}")
        if edit.action != "remove":
            lines.append(f"+{_pairs(new or edit.where)}")
    return "\n".join(lines)
