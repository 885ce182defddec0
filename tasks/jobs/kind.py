"""What all kinds of job declare."""

from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict

from cluster.access import Role


class Params(BaseModel):
    """Stored with the job and shown to people, so never a secret."""

    model_config = ConfigDict(extra="forbid")

    kind: ClassVar[str]
    label: ClassVar[str]
    role: ClassVar[Role] = "operator"
    changes: ClassVar[bool] = False
    follows: ClassVar[bool] = (
        False  # it watches until told to stop: outside the pool, and a change ends it
    )
    disturbs: ClassVar[bool] = False  # while it runs, links and addresses come and go
    needs_calm: ClassVar[bool] = False  # such a job under way would make its findings false
    tidies: ClassVar[bool] = (
        False  # the panel's own, and brief: other jobs wait for it rather than being refused
    )
    frees: ClassVar[bool] = (
        False  # it only stops or deletes, so it may start while the panel's disk is full
    )
    uses_sudo: ClassVar[bool] = (
        True  # where no password is kept, whoever starts it is asked for one
    )
    minutes: ClassVar[float] = 5

    @property
    def title(self) -> str:
        return self.label

    @property
    def exclusive(self) -> bool:
        """A cluster runs one such job at a time."""
        return self.changes

    def split_secrets(self) -> tuple[Self, dict[str, str]]:
        """Itself without any secret that was typed into it, and those secrets."""
        return self, {}
