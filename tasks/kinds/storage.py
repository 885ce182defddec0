"""Jobs that look after the nodes' cached models."""

from tasks.kinds.params import Params


class ListModels(Params):
    kind, label = "list_models", "List cached models"


class DeleteModel(Params):
    kind, label, minutes = "delete_model", "Delete a cached model", 15
    model: str
    nodes: list[str] = []  # else from all

    @property
    def title(self) -> str:
        return f"Delete {self.model[:100]}"

    @property
    def exclusive(self) -> bool:
        """No launch may count on it meanwhile."""
        return True
