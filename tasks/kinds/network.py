"""Jobs that find the cables and change the network."""

from typing import Any

from pydantic import Field

from cluster.network.addresses.proposal import Source
from tasks.jobs.kind import Params


class Discover(Params):
    kind, label, changes = "discover", "Record the cables", True


class Watch(Params):
    kind, label, follows, needs_calm, minutes = "watch", "Watch the cables", True, True, 20


class Preview(Params):
    kind, label, needs_calm = "preview", "Preview the network change", True
    source: Source = "automatic"
    plan: dict[str, Any] | None = Field(None, description="With the source `edited`.")
    within: str = Field(
        "", max_length=60, description="Take the subnets from this range, such as 10.10.0.0/16."
    )


class Apply(Preview):
    kind, label, changes, minutes = "apply", "Apply the network plan", True, 15
    disturbs = True
    preview: int | None = Field(
        None, description="The preview job whose change, and no other, is to be made."
    )
    rollback_after: int = Field(90, ge=5, le=600)
    force: bool = False


class Rollback(Params):
    kind, label, changes, minutes = "rollback", "Roll back the network", True, 15
    disturbs = True
    undoes: int | None = Field(
        None, description="The id of the applied plan that is to be undone, and no other."
    )
    force: bool = False


class Recover(Params):
    kind, label, tidies = "recover", "Inspect the nodes after an interruption", True
    minutes = 240  # it may have a reboot to see through
    job: int
