"""Adds what a deployment was launched from, and why it is not serving."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("cluster", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                (
                    "manifest",
                    models.JSONField(
                        blank=True, default=dict, help_text="By path: sha256, size and executable."
                    ),
                ),
                (
                    "origin",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="If imported: repository, commit and path.",
                    ),
                ),
                ("version", models.PositiveIntegerField(help_text="The recipe's, at the time.")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="deployment",
            name="uncleared",
            field=models.JSONField(
                blank=True,
                help_text="Nodes from which its ranks have yet to be removed.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="keeping",
            name="alerted",
            field=models.BooleanField(
                default=False, help_text="People were told that it is unreachable."
            ),
        ),
        migrations.AddField(
            model_name="keeping",
            name="away",
            field=models.JSONField(default=list, help_text="Its nodes that do not answer."),
        ),
        migrations.AddField(
            model_name="keeping",
            name="boots",
            field=models.JSONField(
                default=dict, help_text="By node, the boot in which its rank ran."
            ),
        ),
        migrations.AddField(
            model_name="keeping",
            name="down",
            field=models.CharField(
                blank=True,
                choices=[("died", "Died"), ("paused", "Paused")],
                help_text="Why, until it is replaced or stopped.",
                max_length=8,
            ),
        ),
        migrations.AddField(
            model_name="keeping",
            name="fix",
            field=models.TextField(blank=True, help_text="What to do about that."),
        ),
        migrations.AddField(
            model_name="keeping",
            name="fresh_until",
            field=models.DateTimeField(
                blank=True, help_text="When that look is too old to rely on.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="keeping",
            name="looked_at",
            field=models.DateTimeField(
                blank=True, help_text="When all its ranks were last seen running.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="keeping",
            name="settled",
            field=models.BooleanField(
                default=False, help_text="It is stopped, being stopped, or cleared away."
            ),
        ),
        migrations.AddIndex(
            model_name="deployment",
            index=models.Index(
                condition=models.Q(("uncleared__isnull", False)),
                fields=["cluster"],
                name="uncleared",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="deployment",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="source",
                to="cluster.deployment",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="saved_by",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
