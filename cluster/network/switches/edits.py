"""One change to a RouterOS menu: as a console command, and turned round."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from cluster.network.switches.facts import Row, SwitchFacts, gbps

Values = dict[str, str | None]  # None unsets

_CONSOLE_WORDS = {"true": "yes", "false": "no"}
# Where a menu shows no value for these, they are unset. Any other is merely hidden, as `speed` is while negotiating.
_UNSETTABLE = ("path-cost", "internal-path-cost", "egress-rate-")
_LISTS = ("tagged",)  # these may be empty, and have no order


class Edit(NamedTuple):
    action: Literal["set", "add", "remove"]
    menu: str
    where: Row  # finds its row; by names, since a row that is added again has another id
    values: Values = {}
    before: Values = {}

    @property
    def command(self) -> str:
        menu, row = "/" + self.menu.replace("/", " "), f"[find {_pairs(self.where)}]"
        if self.action == "add":
            return f"{menu} add {_pairs({**self.where, **self.values})}"
        return f"{menu} {self.action} {row} {_pairs(self.values)}".rstrip()

    @property
    def undone(self) -> "Edit":
        if self.action == "set":
            return self._replace(values=self.before, before=self.values)
        return Edit(
            "remove" if self.action == "add" else "add",
            self.menu,
            self.where,
            self.before,
            self.values,
        )

    def holds(self, facts: SwitchFacts) -> bool:
        row = facts.row(self.menu, self.where)
        if self.action == "remove":
            return not row
        return bool(row) and all(
            _same(key, row.get(key), value) for key, value in self.values.items()
        )


def _same(key: str, found: str | None, wanted: str | None) -> bool:
    if key.startswith("egress-rate"):
        return gbps(found or "") == gbps(wanted or "")
    if key in _LISTS:
        return set((found or "").split(",")) == set((wanted or "").split(","))
    return _CONSOLE_WORDS.get(found or "", found or None) == _CONSOLE_WORDS.get(
        wanted or "", wanted
    )


def ensure(facts: SwitchFacts, menu: str, where: Row, values: Values) -> list[Edit]:
    """What gives that row these values, adding it if need be. Nothing if it has them."""
    row = facts.row(menu, where)
    if not row:
        return [Edit("add", menu, where, values)]
    changed = {key: value for key, value in values.items() if not _same(key, row.get(key), value)}
    before = {
        key: row.get(key) or None for key in changed if row.get(key) or key.startswith(_UNSETTABLE)
    }
    before |= {key: row.get(key, "") for key in changed if key in _LISTS}
    return [Edit("set", menu, where, changed, before)] if changed else []


def remove(facts: SwitchFacts, menu: str, where: Row, health: Iterable[str]) -> list[Edit]:
    """`keeping` names the values that would bring the row back."""
    row = facts.row(menu, where)
    return (
        [Edit("remove", menu, where, {}, {key: row[key] for key in health if key in row})]
        if row
        else []
    )


def undoing(edits: Iterable[Edit]) -> list[Edit]:
    return [edit.undone for edit in reversed(list(edits)) if edit.action != "set" or edit.before]


def quoted(text: str) -> str:
    """Names are the owner's, and end up in a script that the switch runs."""
    text = _CONSOLE_WORDS.get(text, text)
    if text.isascii() and text.replace("-", "").replace(".", "").isalnum():
        return text
    plain = (
        byte in range(32, 127) and chr(byte) not in '"\\$?'
        for byte in text.encode(errors="replace")
    )
    parts = zip(text.encode(errors="replace"), plain, strict=True)
    return (
        '"' + "".join(chr(byte) if is_plain else f"\\{byte:02X}" for byte, is_plain in parts) + '"'
    )


def _pairs(values: Values | Row) -> str:
    return " ".join(
        f"!{key}" if value is None else f"{key}={quoted(value)}" for key, value in values.items()
    )


def diff(edits: Iterable[Edit]) -> str:
    """As a unified diff reads: each row that changes, with its old and new values."""
    lines = []
    for edit in edits:
        lines.append(f"@@ /{edit.menu.replace('/', ' ')} {_pairs(edit.where)} @@")
        old = {key: value for key, value in sorted(edit.before.items()) if value is not None}
        new = dict(sorted(edit.values.items()))
        lines += [f"-{_pairs(old or edit.where)}"] if old or edit.action == "remove" else []
        lines += [f"+{_pairs(new or edit.where)}"] if edit.action != "remove" else []
    return "\n".join(lines)
