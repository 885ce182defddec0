"""What models' own files have said, kept so that recipes can be judged without a node."""

from django.db import models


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
