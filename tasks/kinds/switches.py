"""Jobs that read and change managed switches."""

from pydantic import Field

from tasks.jobs.kind import Params


class SwitchPreview(Params):
    kind, label, needs_calm = "switch_preview", "Read the switches", True
    uses_sudo = False  # it only helps: a frame from each node refreshes the host tables
    lossless: bool | None = Field(
        default=None, description="Turns PFC and ECN on or off. Left out, they stay as they are."
    )


class SwitchApply(SwitchPreview):
    kind, label, changes, minutes = "switch_apply", "Change the switches", True, 15
    disturbs = True
    preview: int | None = Field(
        None, description="The preview job whose change, and no other, is to be made."
    )
    revert_after: int = Field(
        120, ge=5, le=600, description="Seconds until a switch takes back an unconfirmed change."
    )
    force: bool = False
