"""Jobs that run models."""

from typing import Self

from pydantic import model_validator

from cluster.recipes.secrets import found_in, is_secret
from tasks.jobs.kind import Params


class Launch(Params):
    kind, label, minutes = "launch", "Launch", 240
    recipe: str
    nodes: list[str] = []
    overrides: dict[str, str] = {}
    dry_run: bool = False
    restart: bool = False  # start it again when a rank dies
    relaunch: bool = (
        False  # the recipe's last deployment again, exactly as it ran; `nodes` chooses among copies
    )
    deployment: int | None = None  # with `relaunch`: that deployment

    @model_validator(mode="after")
    def _check_relaunch(self) -> Self:
        if self.relaunch and self.overrides:
            raise ValueError(
                "a relaunch repeats the settings that it ran with, and takes no overrides"
            )
        if self.deployment is not None and not self.relaunch:
            raise ValueError("`deployment` needs `relaunch`")
        return self

    @property
    def title(self) -> str:
        return (
            f"{'Preview' if self.dry_run else 'Relaunch' if self.relaunch else 'Launch'}"
            f" {self.recipe}"
        )

    @property
    def exclusive(self) -> bool:
        return not self.dry_run

    def split_secrets(self) -> tuple[Self, dict[str, str]]:
        secrets = {
            key: value for key, value in self.overrides.items() if is_secret(key) or found_in(value)
        }
        plain = {key: value for key, value in self.overrides.items() if key not in secrets}
        return self.model_copy(update={"overrides": plain}), secrets


class Stop(Params):
    kind, label, changes = "stop", "Stop", True
    frees = True
    minutes = 15
    recipe: str
    nodes: list[str] = []  # only the copies on these
    deployment: int | None = None  # only that copy

    @property
    def title(self) -> str:
        return f"Stop {self.recipe}"


class Logs(Params):
    kind, label, follows, minutes = "logs", "Follow logs", True, 60
    recipe: str
    nodes: list[str] = []
    deployment: int | None = None

    @property
    def title(self) -> str:
        return f"Logs of {self.recipe}"
