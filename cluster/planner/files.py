"""Writes a design's lists and configuration files, for people who set their units up by hand."""

import csv
import io
import zipfile
from collections.abc import Iterable, Mapping, Sequence

from cluster.network.addresses import offline_plan
from cluster.network.switches.checklist import checklist
from cluster.network.switches.script import planned_commands
from cluster.planner import parts
from cluster.planner.design import Design
from cluster.planner.writing import write_design

ABOUT = """\
cables.csv, parts.csv, addresses.csv   what to plug in, to buy, and to address
cluster.yaml                           the plan, for `patchbay import`
sparkN/                                each unit's files, under the paths that they have on it
switchN.rsc or switchN-checklist.txt   each switch's settings

Plug the cables in, reboot the units, and only then set up the network: a unit that is cabled
while it runs often stays at 13 Gb/s. Seen from the back, Port 0 is on the left, next to the RJ45.

These files were made without seeing your units. Before you use them by hand, check that your other
networks do not use the same subnets, and that no other netplan file names the same interfaces.
Copy them as root, run `sysctl --system` and `netplan apply`, and enable the systemd unit if there
is one. Nothing rolls a mistake back, so have a keyboard and screen at hand. Patchbay's set-up does
these checks, and rolls back by itself.
"""


def files_of(design: Design) -> dict[str, str]:
    """Return the files by relative path."""
    wiring, plan, switching = design.wiring, design.plan, design.switching
    priced = ("Part", "Quantity", f"USD for all ({parts.PRICES_OF})", "Note")
    addresses = [(*half, address) for half, address in plan.addresses.items()] if plan else []
    files = {
        "README.txt": ABOUT,
        "cables.csv": _table(("Cable", "From", "To", "Kind"), parts.cable_list(design)),
        "parts.csv": _table(priced, parts.parts_of(design)),
        "addresses.csv": _table(("Unit", "Port", "Half", "Address"), addresses),
        "cluster.yaml": write_design(design),
    }
    if plan:
        for node in wiring.nodes:
            for path, text in offline_plan.files_for(wiring, plan, node).items():
                files[f"{node}{path}"] = text
    for name, model in switching.switches:
        if model == "crs812":
            files[f"{name}.rsc"] = planned_commands(switching, name)
        else:
            files[f"{name}-checklist.txt"] = "".join(
                f"[ ] {line}\n" for line in checklist(switching, name)
            )
    return files


def mode_of(path: str) -> int:
    """Return the file's permissions. Netplan warns of a file that others can read."""
    return 0o600 if "/netplan/" in path else 0o644


def zipped(files: Mapping[str, str], folder: str) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            entry = zipfile.ZipInfo(f"{folder}/{path}")
            entry.external_attr = (0o100000 | mode_of(path)) << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([headings, *rows])
    return text.getvalue()
