"""Jobs that find, add and remove nodes."""

from pydantic import Field, field_validator

from cluster.nodes.host_lists import parse_hosts
from tasks.jobs.kind import Params

MAX_HOST_TEXT = 8192


class Find(Params):
    kind, label = "find", "Look for nodes"
    uses_sudo = False


class Enrol(Params):
    """Its secrets are `password` and `private_key`."""

    kind, label, changes = "enrol", "Add nodes", True
    uses_sudo = False  # it brings a password of its own
    hosts: str = Field(max_length=MAX_HOST_TEXT)
    user: str = Field("", max_length=64)
    accept_host_keys: bool = False
    keep_password: bool = Field(
        True, description="If not, each job that needs sudo is given the password."
    )
    fingerprints: list[str] = Field(
        [], max_length=64, description="Host keys that the user has seen and trusts."
    )

    @field_validator("hosts")
    @classmethod
    def _readable(cls, text: str) -> str:
        parse_hosts(text)  # before it is stored, in case it holds a password
        return text


class Remove(Params):
    kind, label, changes = "remove", "Remove a node", True
    role = "admin"
    disturbs = True
    node: str
    clean: bool = Field(
        False, description="Also take Patchbay's configuration, rollback unit and keys off it."
    )

    @property
    def title(self) -> str:
        return f"Remove {self.node}"
