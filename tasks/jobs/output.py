"""The base of every job's typed output, which is stored with the job and shown in its JSON."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]
# The key of a job's output that holds work which cannot be undone, and so must be finished.
UNFINISHED = "in_hand"


class JobOutput(BaseModel):
    """What a job leaves behind besides its results. Each kind of job adds its own fields.

    Only fields that were assigned are stored, because queries test whether a key is present.
    So assign a list before you append to it.
    """

    model_config = ConfigDict(extra="allow")

    # The fields that are stored even if they were never assigned.
    always_stored: ClassVar[tuple[str, ...]] = ()

    # The nodes of a job that has given up its turn while it downloads.
    aside: list[str] | None = None
    # The ids of the validations that ran within this job.
    validations: list[int] = []
    # The id of the recovery that took over this job's unfinished work.
    finished_by: int | None = None

    def to_json(self) -> Json:
        always = self.model_dump(mode="json", include=set(self.always_stored))
        return always | self.model_dump(mode="json", exclude_unset=True)

    def unset(self, field: str) -> None:
        """Reset a field, and leave it out of the stored JSON."""
        setattr(self, field, type(self).model_fields[field].get_default())
        self.model_fields_set.discard(field)

    def changes_for_audit(self, passed: bool) -> Json:
        """Return what the job did on nodes or switches, for its last entry in the audit log."""
        return {}
