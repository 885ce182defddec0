"""Jobs that look after the nodes' cached models."""

from tasks.jobs.kind import Params


class ListModels(Params):
    kind, label = "list_models", "List cached models"


class Download(Params):
    """Brings a recipe's image and weights to its nodes, and starts nothing."""

    kind, label, minutes = (
        "download",
        "Download ahead",
        15,
    )  # the time that the files take is not counted
    needs_calm = True
    recipe: str
    nodes: list[str] = []  # else those that a launch would take

    @property
    def title(self) -> str:
        return f"Download {self.recipe[:130]}"


class DeleteModel(Params):
    kind, label, minutes = "delete_model", "Delete a cached model", 15
    frees = True
    model: str
    nodes: list[str] = []  # else from all

    @property
    def title(self) -> str:
        return f"Delete {self.model[:100]}"

    @property
    def exclusive(self) -> bool:
        """No launch may count on it meanwhile."""
        return True
