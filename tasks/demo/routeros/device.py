"""One switch: its settings, its scheduler and its files. Callers hold the lab's lock."""

import copy
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from tasks.demo.routeros import console, menus
from tasks.demo.routeros.menus import (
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
from tasks.demo.routeros.rest import Server, new_certificate

if TYPE_CHECKING:
    from tasks.demo.lab import Lab

MAPS_ITSELF, FULL_RATE = (7, 23), (7, 25)


@dataclass
class Make:
    user: str = "admin"
    password: str = "switch-demo"
    version: str = "7.25"
    uplink: bool = True  # a cable from ether1 to the LAN
    lan_over_trunks: bool = (
        True  # off, as when a VLAN keeps management from the link between switches
    )
    scheduler: bool = True  # whether its device-mode allows one


class Device:
    def __init__(self, lab: "Lab", name: str, number: int, state: dict[str, Any]) -> None:
        self.lab, self.name, self.number = lab, name, number
        self.make = Make(**state["make"])
        self.menus: dict[str, list[Row]] = menus.factory_state() | state.get("menus", {})
        self.files: dict[str, dict[str, list[Row]]] = state.get("files", {})
        self.pem: str = state.get("pem") or new_certificate(name)
        self.requests: list[str] = []  # since it was switched on, as "METHOD PATH"
        self.server = Server(self, state.get("port", 0))
        self._timers: dict[str, threading.Timer] = {}
        for entry in self.menus[SCHEDULER]:
            self._wind(entry)

    def state(self) -> dict[str, Any]:
        kept = {"menus": self.menus, "files": self.files, "pem": self.pem, "port": self.server.port}
        return {"make": asdict(self.make), **kept}

    def close(self) -> None:
        for timer in list(self._timers.values()):
            timer.cancel()
        self.server.close()

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.make.version.split(".")[:2]))

    def mac(self, index: int) -> str:
        return f"02:5A:20:00:{self.number:02X}:{index:02X}"

    def run(self, script: str) -> None:
        """As typed at its console."""
        with self.lab.lock:
            console.run(self, script)

    def change_certificate(self) -> None:
        with self.lab.lock:
            self.pem = new_certificate(self.name)
            self.server.load_certificate()

    def rows(self, path: str) -> list[Row]:
        """With the maps that newer versions make for a profile."""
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
        rows, defaults = self.rows(path), MENUS[path].defaults
        if defaults is None:
            raise Refusal("no such command")
        if path == SCHEDULER and not self.make.scheduler:
            raise Refusal("failure: not allowed by device-mode")
        last = max((int(row[".id"][1:], 16) for row in rows), default=0)
        row = self._checked(path, {".id": f"*{last + 1:X}"} | defaults, values)
        self.menus[path].append(row)
        self._changed(path, row)
        return row

    def set(self, path: str, row: Row, values: Mapping[str, str | None]) -> None:
        new = self._checked(path, row, values)
        if new.get("name") != row.get("name"):
            for other, key in (
                *self._references(path),
                *([(QOS_PORT, "name")] if path == ETHERNET else []),
            ):
                for user in (user for user in self.menus[other] if user.get(key) == row["name"]):
                    user[key] = new["name"]
        row.clear()
        row.update(new)
        self._changed(path, row)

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
        self._changed(path, row)

    def back_up(self, name: str) -> None:
        self.files[f"{name}.backup"] = copy.deepcopy(self.menus)
        self.lab.save()

    def _references(self, path: str) -> list[tuple[str, str]]:
        return [
            (other, key)
            for other, menu in MENUS.items()
            for key, rule in menu.accepts.items()
            if rule == f"@{path}"
        ]

    def _checked(self, path: str, row: Row, values: Mapping[str, str | None]) -> Row:
        new, menu = dict(row), MENUS[path]
        for key, value in values.items():
            if key not in menu.accepts or (value is None and key not in menus.UNSETTABLE):
                raise Refusal(f"unknown parameter {key}")
            if value is None:
                new.pop(key, None)
            else:
                new[key] = self._value(key, menu.accepts[key], value)
        if path == ETHERNET and int(new["mtu"]) > int(new["l2mtu"]):
            raise Refusal("failure: could not set MTU")
        others = (
            other for other in self.rows(path) if other is not row and menu.defaults is not None
        )
        if menu.defaults is not None and menu.unique not in new:
            raise Refusal(f"missing ={menu.unique}=")
        if any(other[menu.unique] == new[menu.unique] for other in others):
            raise Refusal(f"failure: item with this {menu.unique} already exists")
        return new

    def _value(self, key: str, rule: menus.Rule, value: str) -> str:
        if rule == menus.FLAG:
            value = {"yes": "true", "no": "false"}.get(value, value)
        if isinstance(rule, range):
            fits = value.isdecimal() and int(value) in rule
        else:
            fits = bool(
                self.find(rule[1:], name=value) if rule[0] == "@" else re.fullmatch(rule, value)
            )
        if not fits:
            raise Refusal(f"input does not match any value of {key}")
        if not key.startswith("egress-rate"):
            return value
        if menus.bits_a_second(value) > 100e9 and self.release < FULL_RATE:
            raise Refusal("failure: max bit rate is 100G")
        return str(menus.bits_a_second(value))

    def _changed(self, path: str, row: Row) -> None:
        if path == SCHEDULER:
            self._wind(row)
        self.lab.notice_cables()
        self.lab.save_index()

    def _wind(self, entry: Row) -> None:
        """In real seconds, whatever the lab's pace, since the panel counts them too."""
        old = self._timers.pop(entry[".id"], None)
        if old:
            old.cancel()
        if entry in self.menus[SCHEDULER] and (seconds := int(entry["interval"][:-1])):
            timer = self._timers[entry[".id"]] = threading.Timer(seconds, self._fire, [entry])
            timer.daemon = True
            timer.start()

    def _fire(self, entry: Row) -> None:
        with self.lab.lock:
            if not self.lab.closed and entry in self.menus[SCHEDULER]:
                self._wind(entry)
                with suppress(Refusal):
                    console.run(self, entry.get("on-event", ""))
