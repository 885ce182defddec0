"""Jobs that reboot and update nodes."""

from pydantic import Field

from tasks.jobs.kind import Params


class Reboot(Params):
    kind, label, changes, minutes = (
        "reboot",
        "Reboot",
        True,
        240,
    )  # it may have to wait for an update to end
    disturbs = True
    nodes: list[str] = Field([], description="All, if none is named.")
    allow_bad_kernel: bool = False
    force: bool = False


class Offers(Params):
    kind, label, needs_calm, minutes = "offers", "Look for updates", True, 20
    nodes: list[str] = Field([], description="All, if none is named.")
    skip_firmware: bool = False


class Update(Params):
    kind, label, changes, minutes = "update", "Update", True, 24 * 60
    disturbs = True
    nodes: list[str] = Field([], description="All, if none is named.")
    skip_firmware: bool = False
    allow_bad_kernel: bool = False
    full: bool = Field(True, description="Measure bandwidth first, and after each node.")
    force: bool = Field(False, description="Even under a model that Patchbay did not start.")
