"""Gives five models, and the relations that lead to them, plain names."""

from django.db import migrations, models

# Old name, new name, the field that points to its parent, that parent, and the way back.
RENAMES = (
    ("Keeping", "DeploymentHealth", "deployment", "cluster.deployment", "health"),
    ("Watching", "WatcherState", "cluster", "cluster.cluster", "watcher_state"),
    ("Grounds", "StoredEvidence", "job", "cluster.job", "stored_evidence"),
    ("Outset", "JobStartSnapshot", "job", "cluster.job", "start_snapshot"),
    ("Record", "ValidationSnapshot", "job", "cluster.job", "validation_snapshot"),
)


class Migration(migrations.Migration):
    dependencies = [("cluster", "0006_tidy_chats_and_leavers")]

    operations = [
        *(migrations.RenameModel(old, new) for old, new, *_ in RENAMES),
        *(
            migrations.AlterField(
                model, field, models.OneToOneField(parent, models.CASCADE, related_name=back)
            )
            for _, model, field, parent, back in RENAMES
        ),
    ]
