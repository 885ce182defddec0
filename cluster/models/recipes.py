"""Models for recipes, their files, versions and secrets, and the sizes of LLMs."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from cluster.recipes.files import File


class Blob(models.Model):
    """A file's content, kept once however many versions and recipes have it."""

    sha256 = models.CharField(max_length=64, primary_key=True)
    content = models.BinaryField()
    stored_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.sha256


class Contents(models.Model):
    text = models.TextField()
    manifest = models.JSONField(
        default=dict, blank=True, help_text="By path: sha256, size and executable."
    )
    origin = models.JSONField(
        default=dict, blank=True, help_text="If imported: repository, commit and path."
    )
    saved_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)

    class Meta:
        abstract = True

    def files(self) -> dict[str, File]:
        blobs = Blob.objects.in_bulk([entry["sha256"] for entry in self.manifest.values()])
        return {
            path: File(bytes(blobs[entry["sha256"]].content), entry["executable"])
            for path, entry in sorted(self.manifest.items())
        }


class Recipe(Contents):
    name = models.CharField(max_length=128, unique=True)
    approved = models.BooleanField(
        default=False, help_text="A recipe is code that runs as root on the nodes."
    )
    version = models.PositiveIntegerField(
        default=1, help_text="Rises with each change of its text or files."
    )
    saved_at = models.DateTimeField(auto_now=True)

    versions: "models.Manager[RecipeVersion]"
    # The secrets that were taken out of the text, on the object that a save returns.
    moved: tuple[str, ...] = ()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class RecipeVersion(Contents):
    recipe = models.ForeignKey(Recipe, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    approved = models.BooleanField(default=False)
    remark = models.CharField(max_length=200, blank=True)
    saved_at = models.DateTimeField()

    class Meta:
        ordering = ["-number"]
        constraints = [
            models.UniqueConstraint(fields=["recipe", "number"], name="one_version_a_number")
        ]

    def __str__(self) -> str:
        return f"version {self.number}"


class Secret(models.Model):
    name = models.CharField(max_length=100, unique=True)
    sealed = models.TextField()
    saved_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class ModelGeometry(models.Model):
    model = models.CharField(max_length=255, help_text="As a recipe names it.")
    revision = models.CharField(max_length=100, blank=True)
    geometry = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["model", "revision"], name="one_geometry_a_revision")
        ]

    def __str__(self) -> str:
        return self.model
