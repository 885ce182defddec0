"""Fills the new columns. PostgreSQL cannot do that in the transaction that alters their tables."""

from typing import Any

from django.db import migrations


def fill_in(apps: Any, schema_editor: Any) -> None:
    """Give each deployment the approved version of its recipe that was current when its launch
    began.
    """
    recipes, sources = (
        apps.get_model("cluster", "Recipe").objects,
        apps.get_model("cluster", "Source").objects,
    )
    for deployment in (
        apps.get_model("cluster", "Deployment").objects.select_related("job").iterator()
    ):
        began = (deployment.job and deployment.job.started_at) or deployment.created_at
        recipe = recipes.filter(name__iexact=deployment.recipe).first()
        if recipe is None:
            continue
        if recipe.saved_at <= began:
            found, number = recipe, recipe.version
        else:
            found = recipe.versions.filter(saved_at__lte=began).order_by("-number").first()
            number = found and found.number
        if found and found.approved:
            same = {"text": found.text, "manifest": found.manifest, "origin": found.origin}
            sources.create(deployment=deployment, version=number, **same)
    apps.get_model("cluster", "Keeping").objects.exclude(restart_at=None).update(down="died")


class Migration(migrations.Migration):
    dependencies = [("cluster", "0002_keep_what_ran")]
    operations = [migrations.RunPython(fill_in, migrations.RunPython.noop)]
