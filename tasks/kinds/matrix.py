"""Jobs that turn PFC and ECN on or off on the nodes."""

from pydantic import Field

from tasks.jobs.kind import Params


class LosslessPreview(Params):
    kind, label, needs_calm = "lossless_preview", "Preview PFC and ECN", True
    off: bool = Field(default=False, description="Undo it instead.")

    @property
    def title(self) -> str:
        return f"Preview: turn PFC and ECN {'off' if self.off else 'on'}"


class Lossless(Params):
    kind, label, changes, disturbs = "lossless", "Change PFC and ECN", True, True
    preview: int = Field(
        ge=1, lt=1 << 31, description="The preview job whose change, and no other, is to be made."
    )
    force: bool = Field(default=False, description="Even under a running model.")
