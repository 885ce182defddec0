"""The job that checks a cluster."""

from typing import Self

from pydantic import Field, model_validator

from tasks.jobs.kind import Params


class Validate(Params):
    kind, label, needs_calm, minutes = "validate", "Validate", True, 120
    full: bool = False
    seconds: int = Field(default=5, ge=1, le=60)
    all_pairs: bool = Field(
        default=False, description="Measure between all ports that hear each other. Implies full."
    )
    load: bool = Field(default=False, description="Add the load rounds. Implies full.")
    force: bool = False
    unattended: bool = Field(default=False, description="Set by the watcher and by schedules.")

    @model_validator(mode="after")
    def _more_implies_full(self) -> Self:
        self.full = self.full or self.all_pairs or self.load
        return self

    @property
    def title(self) -> str:
        more = [
            words
            for words, wanted in (("all pairs", self.all_pairs), ("load rounds", self.load))
            if wanted
        ]
        if more:
            return f"Validate with {' and '.join(more)}"
        return "Validate with bandwidth" if self.full else self.label

    @property
    def measures_around_models(self) -> bool:
        """Whether the links between idle nodes are measured while other nodes run a model."""
        return False

    @property
    def exclusive(self) -> bool:
        return self.full

    @property
    def hurried(self) -> bool:
        """Somebody waits for it, and can repeat it in a second if a hiccup was taken for a dead node."""
        return not (self.full or self.unattended)
