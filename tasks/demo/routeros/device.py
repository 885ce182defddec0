"""`Device`: one simulated switch, with its REST server, its console and its scheduler."""

import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from tasks.demo.network import hotplug
from tasks.demo.routeros import console
from tasks.demo.routeros.rest import Server, new_certificate
from tasks.demo.state.lab import LabState
from tasks.demo.state.switch import SwitchState
from tasks.demo.state.switch_menus import SCHEDULER, Refusal, Row


class Device(SwitchState):
    def __init__(self, lab: LabState, name: str, number: int, saved: dict[str, Any]) -> None:
        super().__init__(name, number, saved)
        self.lab = lab
        self.pem = self.pem or new_certificate(name)
        self.server = Server(lab, self, saved.get("port", 0))
        self._timers: dict[str, threading.Timer] = {}
        for entry in self.menus[SCHEDULER]:
            self._set_timer(entry)

    def state(self) -> dict[str, Any]:
        kept = {"menus": self.menus, "files": self.files, "pem": self.pem, "port": self.server.port}
        return {"make": asdict(self.make), **kept}

    def close(self) -> None:
        for timer in list(self._timers.values()):
            timer.cancel()
        self.server.close()

    def run(self, script: str) -> None:
        """Run commands as if they were typed at its console."""
        with self.lab.lock:
            console.run(self, script)

    def changed(self, path: str, row: Row) -> None:
        if path == SCHEDULER:
            self._set_timer(row)
        hotplug.notice_cables(self.lab)
        self.lab.save_index()

    def _set_timer(self, entry: Row) -> None:
        """Schedule an entry in real seconds, whatever the lab's pace: the panel counts them too."""
        old = self._timers.pop(entry[".id"], None)
        if old:
            old.cancel()
        seconds = int(entry["interval"][:-1])
        if seconds and entry in self.menus[SCHEDULER]:
            timer = self._timers[entry[".id"]] = threading.Timer(seconds, self._fire, [entry])
            timer.daemon = True
            timer.start()

    def _fire(self, entry: Row) -> None:
        with self.lab.lock:
            if not self.lab.closed and entry in self.menus[SCHEDULER]:
                self._set_timer(entry)
                with suppress(Refusal):
                    console.run(self, entry.get("on-event", ""))
