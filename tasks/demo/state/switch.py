"""One simulated switch's settings, and the rules for changing them."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tasks.demo.state import switch_menus
from tasks.demo.state.switch_menus import (
    ETHERNET,
    MAP,
    MEMBER,
    MENUS,
    PROFILE,
    QOS_PORT,
    SCHEDULER,
    Refusal,
    Row,
)

MAPS_ITSELF, FULL_RATE = (7, 23), (7, 25)


@dataclass
class Make:
    user: str = "admin"
    password: str = "switch-demo"
    version: str = "7.25"
    uplink: bool = True  # a cable from ether1 to the LAN
    # It is off when a VLAN keeps management from the link between switches.
    lan_over_trunks: bool = True
    scheduler: bool = True  # whether its device-mode allows one


class SwitchState(ABC):
    """A switch's menus, files and certificate. `Device` adds its server and its scheduler."""

    def __init__(self, name: str, number: int, saved: dict[str, Any]) -> None:
        self.name, self.number = name, number
        self.make = Make(**saved["make"])
        self.menus: dict[str, list[Row]] = switch_menus.factory_state() | saved.get("menus", {})
        self.files: dict[str, dict[str, list[Row]]] = saved.get("files", {})
        self.pem: str = saved.get("pem", "")
        self.requests: list[str] = []  # since it was switched on, as "METHOD PATH"

    @abstractmethod
    def changed(self, path: str, row: Row) -> None:
        """React to a row that was added, set or removed."""

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.make.version.split(".")[:2]))

    def mac(self, index: int) -> str:
        return f"02:5A:20:00:{self.number:02X}:{index:02X}"

    def rows(self, path: str) -> list[Row]:
        """Return a menu's rows, with the maps that newer versions make for each profile."""
        if path not in MENUS:
            raise Refusal("no such command or directory")
        own = self.menus[PROFILE][1:] if path == MAP and self.release >= MAPS_ITSELF else []
        made = {"map": "default", "dynamic": "true"}
        maps = [
            made | {".id": f"*F{row['.id'][1:]}", "dscp": row["dscp"], "profile": row["name"]}
            for row in own
        ]
        return [*self.menus[path], *maps]

    def find(self, path: str, **where: str) -> Row:
        wanted = {key.replace("_", "-"): value for key, value in where.items()}
        return next((row for row in self.rows(path) if wanted.items() <= row.items()), {})

    def port(self, name: str) -> Row:
        return self.find(ETHERNET, default_name=name)

    def member(self, name: str) -> Row:
        return self.find(MEMBER, interface=self.port(name)["name"], disabled="false")

    def qos(self, name: str) -> Row:
        return self.find(QOS_PORT, name=self.port(name)["name"])

    def add(self, path: str, values: Mapping[str, str | None]) -> Row:
        rows = self.rows(path)
        defaults = MENUS[path].defaults
        if defaults is None:
            raise Refusal("no such command")
        if path == SCHEDULER and not self.make.scheduler:
            raise Refusal("failure: not allowed by device-mode")
        last = max((int(row[".id"][1:], 16) for row in rows), default=0)
        row = self._checked(path, {".id": f"*{last + 1:X}"} | defaults, values)
        self.menus[path].append(row)
        self.changed(path, row)
        return row

    def set(self, path: str, row: Row, values: Mapping[str, str | None]) -> None:
        new = self._checked(path, row, values)
        if new.get("name") != row.get("name"):
            references = self._references(path)
            if path == ETHERNET:
                references.append((QOS_PORT, "name"))
            for other, key in references:
                for user in self.menus[other]:
                    if user.get(key) == row["name"]:
                        user[key] = new["name"]
        row.clear()
        row.update(new)
        self.changed(path, row)

    def remove(self, path: str, row: Row) -> None:
        if MENUS[path].defaults is None or row not in self.menus[path]:
            raise Refusal("failure: cannot remove this item")
        if any(
            user.get(key) == row["name"]
            for other, key in self._references(path)
            for user in self.menus[other]
        ):
            raise Refusal("failure: it is in use")
        self.menus[path].remove(row)
        self.changed(path, row)

    def back_up(self, name: str) -> None:
        self.files[f"{name}.backup"] = copy.deepcopy(self.menus)
        self.changed("file", {"name": name})

    def _references(self, path: str) -> list[tuple[str, str]]:
        return [
            (other, key)
            for other, menu in MENUS.items()
            for key, rule in menu.accepts.items()
            if rule == f"@{path}"
        ]

    def _checked(self, path: str, row: Row, values: Mapping[str, str | None]) -> Row:
        new = dict(row)
        menu = MENUS[path]
        for key, value in values.items():
            if key not in menu.accepts or (value is None and key not in switch_menus.UNSETTABLE):
                raise Refusal(f"unknown parameter {key}")
            if value is None:
                new.pop(key, None)
            else:
                new[key] = self._value(key, menu.accepts[key], value)
        if path == ETHERNET and int(new["mtu"]) > int(new["l2mtu"]):
            raise Refusal("failure: could not set MTU")
        if menu.defaults is None:
            return new
        others = (other for other in self.rows(path) if other is not row)
        if menu.unique not in new:
            raise Refusal(f"missing ={menu.unique}=")
        if any(other[menu.unique] == new[menu.unique] for other in others):
            raise Refusal(f"failure: item with this {menu.unique} already exists")
        return new

    def _value(self, key: str, rule: switch_menus.Rule, value: str) -> str:
        if rule == switch_menus.FLAG:
            value = {"yes": "true", "no": "false"}.get(value, value)
        if isinstance(rule, range):
            fits = value.isdecimal() and int(value) in rule
        elif rule.startswith("@"):
            fits = bool(self.find(rule[1:], name=value))
        else:
            fits = bool(re.fullmatch(rule, value))
        if not fits:
            raise Refusal(f"input does not match any value of {key}")
        if not key.startswith("egress-rate"):
            return value
        if switch_menus.bits_a_second(value) > 100e9 and self.release < FULL_RATE:
            raise Refusal("failure: max bit rate is 100G")
        return str(switch_menus.bits_a_second(value))
