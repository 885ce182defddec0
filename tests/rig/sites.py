"""Rigs as owners have them, beyond a pair, a ring or one switch."""

from typing import NamedTuple


class Layout(NamedTuple):
    size: int
    steps: tuple[str, ...]  # verbs of `rig`
    topology: str  # what discovery calls it
    renderer: str = "mixed"
    lan: str = "static"

    def build(self, rig, disk=""):
        rig.up(self.size, "none", self.renderer, disk, self.lan)
        for step in self.steps:
            rig(*step.split())
        return rig


LAYOUTS = {
    "pair": Layout(2, ("cable c1 1:0 2:0",), "pair"),
    "shared-lan": Layout(
        3, ("cable sw 1:0 2:0 3:0", "join sw lan", "fault cloned-keys"), "switch", "ubuntu", "dhcp"
    ),
    "two-switches": Layout(4, ("cable sw1 1:0 2:0", "cable sw2 3:0 4:0", "join sw1 sw2"), "switch"),
    "mixed": Layout(4, ("cable sw 1:0 2:0 3:0", "cable c1 2:1 4:0"), "other"),
}
