"""Links, jobs and audit entries name their token. Chats and notices get tables of their own."""

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("cluster", "0004_know_each_unit"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="entry",
            name="token",
            field=models.CharField(
                blank=True, db_default="", help_text="The API token that they used.", max_length=130
            ),
        ),
        migrations.AddField(
            model_name="invitation",
            name="token",
            field=models.ForeignKey(
                blank=True,
                help_text="The token that made it.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="cluster.token",
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="token",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="cluster.token",
            ),
        ),
        migrations.AddField(
            model_name="passwordreset",
            name="token",
            field=models.ForeignKey(
                blank=True,
                help_text="The token that made it.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="cluster.token",
            ),
        ),
        migrations.AddField(
            model_name="statuslink",
            name="token",
            field=models.ForeignKey(
                blank=True,
                help_text="The token that made it.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="cluster.token",
            ),
        ),
        migrations.AlterField(
            model_name="statuslink",
            name="created_by",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.CreateModel(
            name="Exchange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sealed_message", models.TextField()),
                ("sealed_answer", models.TextField(blank=True)),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cluster.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
    ]
