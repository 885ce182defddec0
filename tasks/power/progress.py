"""What a power job stores, so that a panel which has come back can finish it."""

from typing import Literal

from pydantic import BaseModel

from cluster.maintenance.regressions import Marks
from tasks.jobs.output import Json
from tasks.maintenance.pausing import PausingOutput

Action = Literal["off", "on", "cycle"]


class PowerProgress(BaseModel):
    kind: str
    action: Action
    force: bool = False
    boots: dict[str, str]  # the boot that each node is leaving; empty for a silent one
    last_seen: dict[str, str] = {}  # the boot in which the watcher last saw each silent node
    cut: list[str] = []  # the nodes whose plugs may have been switched
    marks: Marks | None = None  # the findings of the last validation

    @property
    def silent(self) -> list[str]:
        return [name for name, boot in self.boots.items() if not boot]


class PowerOutput(PausingOutput):
    in_hand: PowerProgress | None = None
    switched: list[str] = []

    def changes_for_audit(self, passed: bool) -> Json:
        return {"switched": self.switched}
