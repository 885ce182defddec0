"""Jobs for a model that is running."""

from pydantic import Field, field_serializer

from tasks.jobs.kind import Params


class Chat(Params):
    kind, label, minutes = "chat", "Ask a model", 10
    uses_sudo = False
    deployment: int
    message: str = Field(min_length=1, max_length=4000)

    @field_serializer("message")
    def _hidden(self, message: str) -> str:
        """The whole team reads a job's parameters, so `tasks.serving.chats` keeps the message."""
        return "(private)"


class Clear(Params):
    """The panel starts it when a model has lost a rank or stopped answering, and when a node with leftovers is back."""

    kind, label, tidies, minutes = "clear", "Clear away a dead model", True, 15
    deployment: int
    reason: str = Field(default="", max_length=1000)
    leftovers: bool = Field(
        default=False, description="Only remove what a stop has left on a node that was away."
    )

    @property
    def title(self) -> str:
        return "Remove what is left of a model" if self.leftovers else self.label
