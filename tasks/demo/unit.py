"""One simulated unit: what it keeps across a power cut, and what a person standing beside it can do."""

import json
import threading
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasks.agent.host import Ran
from tasks.demo import boot, install
from tasks.demo.containers import Container
from tasks.demo.disk import ROOT, Disk, Entry
from tasks.demo.hardware import LAN, MANAGEMENT, Cable, Faults, Spec
from tasks.demo.host import SimulatedHost
from tasks.demo.kernel import Kernel
from tasks.demo.software import Software
from tasks.demo.sshd import LOOPBACK, Server

if TYPE_CHECKING:
    from tasks.demo.lab import Lab

REBOOT_SECONDS = 1.0


def store(path: Path, state: object) -> None:
    """Whole or not at all, since the panel may be killed at any moment."""
    draft = path.with_suffix(".draft")
    draft.touch(0o600)
    draft.write_text(json.dumps(state))
    draft.replace(path)


class Unit:
    def __init__(self, lab: "Lab", name: str, number: int, state: dict[str, Any]) -> None:
        """`state` is what `save` wrote, or only a spec."""
        self.lab, self.name, self.number = lab, name, number
        self.spec = Spec(**state["spec"])
        self.faults = Faults(**state.get("faults", {}))
        self.software = Software(**state.get("software", {}))
        self.injected: dict[str, dict[str, Any]] = state.get(
            "injected", {}
        )  # faults, and how to undo each
        self.last_log: list[tuple[float, str]] = []
        entries = {path: Entry(**entry) for path, entry in state.get("disk", {}).items()}
        self.disk = Disk(entries) if entries else install.fresh_disk(self.spec)
        self.images: list[str] = state.get("images", [])
        self.containers = {
            entry["name"]: Container(**entry) for entry in state.get("containers", [])
        }
        self.boot_id: str = state.get("boot_id", "")
        self.kernel = Kernel(halted=True)
        self.logins = self.passwords_heard = 0
        self.server = Server(self, state.get("port", 0))

    def save(self) -> None:
        with self.lab.lock:
            state = {
                "spec": asdict(self.spec),
                "faults": asdict(self.faults),
                "software": asdict(self.software),
                "injected": self.injected,
                "disk": {path: vars(entry) for path, entry in self.disk.entries.items()},
                "images": self.images,
                "containers": [vars(container) for container in self.containers.values()],
                "boot_id": self.boot_id,
                "port": self.port,
            }
            if not self.lab.closed:
                store(self.lab.unit_file(self.number), state)

    @property
    def port(self) -> int:
        return self.server.port

    @property
    def login(self) -> str:
        """What to type into the panel."""
        return f"{self.spec.user}@{LOOPBACK}:{self.port}"

    @property
    def address(self) -> str:
        """On the simulated LAN."""
        return f"{LAN}.{10 + self.number}"

    @property
    def host_key(self) -> str:
        return (self.read(f"{install.HOST_KEY}.pub") or "").strip()

    @property
    def running(self) -> bool:
        return not self.kernel.halted

    @property
    def reachable(self) -> bool:
        """SSH arrives over the management port, so a change that breaks it locks the panel out."""
        management = self.kernel.interfaces.get(MANAGEMENT)
        return bool(self.running and management and management.up and management.addresses)

    def has_tool(self, name: str) -> bool:
        absent = {"nvidia-smi": not self.spec.gb10, "nmcli": self.spec.renderer != "NetworkManager"}
        return name not in self.spec.missing and not absent.get(name)

    def cable(self, port: int) -> Cable | None:
        return next(
            (cable for cable in self.lab.cables if f"{self.name}:{port}" in cable.ends), None
        )

    def _path(self, path: str) -> str:
        return self.spec.home + path[1:] if path.startswith("~/") else path

    def read(self, path: str) -> str | None:
        with self.lab.lock:
            return self.disk.read(self._path(path))

    def write(self, path: str, text: str, mode: int = 0o600) -> None:
        """A path under ~/ is written by the login user, any other by root."""
        with self.lab.lock:
            self.disk.write(
                self._path(path), text, mode, self.spec.user if path.startswith("~/") else ROOT
            )
            self.save()

    def run(self, *argv: str) -> Ran:
        """As root."""
        return SimulatedHost(self, ROOT).run(list(argv))

    def change_host_key(self) -> None:
        with self.lab.lock:
            install.new_host_key(self.disk)
            self.save()
            self.server.hang_up()

    def power_on(self) -> None:
        with self.lab.lock:
            if not (self.running or self.lab.closed):
                self.boot_id = str(uuid.uuid4())
                self.faults.throttled = False
                self.faults.other_memory_kb = 0
                self.injected = {
                    name: memo for name, memo in self.injected.items() if memo["survives_boot"]
                }
                self.disk.remove("/run", recursive=True)
                self.software.boot()
                install.place_tools(self)
                boot.start(self)
                self.save()

    def power_off(self) -> None:
        with self.lab.lock:
            self.kernel.halted = True
            self.last_log = self.kernel.log or self.last_log
            self.kernel, self.boot_id = Kernel(halted=True), ""
            for container in self.containers.values():
                container.end(255)
            self.server.hang_up()
            self.lab.notice_cables()
            self.save()

    def power_cycle(self) -> None:
        self.power_off()
        self.power_on()

    def reboot(self) -> None:
        """Goes down now, and comes back by itself."""
        self.power_off()
        timer = threading.Timer(REBOOT_SECONDS * self.lab.pace, self.power_on)
        timer.daemon = True
        timer.start()
