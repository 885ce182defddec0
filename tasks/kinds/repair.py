"""Jobs that mend what a check found."""

from pydantic import Field, field_validator

from cluster.text import listed
from cluster.validation.checks.repairs import SETTINGS
from tasks.jobs.kind import Params


class RepairPreview(Params):
    kind, label, needs_calm = "repair_preview", "Preview a repair", True
    setting: str = Field(description="A finding's `repair`.")
    nodes: list[str] = Field([], description="All that need it, if none is named.")

    @field_validator("setting")
    @classmethod
    def _is_known(cls, setting: str) -> str:
        name = setting.strip().lower().replace("_", "-")
        if name not in SETTINGS:
            raise ValueError(f"choose from {listed(SETTINGS)}")
        return name

    @property
    def title(self) -> str:
        return f"Preview: {SETTINGS[self.setting].title}"


class Repair(Params):
    kind, label, changes, minutes = "repair", "Repair a setting", True, 15
    preview: int = Field(
        ge=1, lt=1 << 31, description="The preview job whose change, and no other, is to be made."
    )
