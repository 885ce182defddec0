import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import cluster.models.jobs


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Blob",
            fields=[
                ("sha256", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("content", models.BinaryField()),
                ("stored_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Cluster",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=63, unique=True)),
                ("description", models.CharField(blank=True, max_length=500)),
                ("simulated", models.BooleanField(default=False, help_text="Only a label: no job reads it.")),
                ("seen", models.JSONField(blank=True, help_text="The wiring that discovery last found.", null=True)),
                ("seen_at", models.DateTimeField(blank=True, null=True)),
                (
                    "changed_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="An older verdict is out of date."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Destination",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=60, unique=True)),
                ("service", models.CharField(max_length=60)),
                ("sealed_url", models.TextField()),
                ("delivered_at", models.DateTimeField(blank=True, null=True)),
                ("error", models.CharField(blank=True, help_text="Why the last attempt failed.", max_length=200)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("host", models.CharField(max_length=255)),
                ("pid", models.PositiveIntegerField()),
                ("runs_jobs", models.BooleanField(default=True, help_text="Else it is a scheduler.")),
                ("beat_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Cable",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("switch", models.CharField(blank=True, help_text="The switch at its far end, if any.", max_length=63)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="cables", to="cluster.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Benchmark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("recipe", models.CharField(max_length=128)),
                ("simulated", models.BooleanField(default=False)),
                (
                    "setup",
                    models.JSONField(
                        help_text="Pairs of a name and a text, in order: all that could move the figures."
                    ),
                ),
                ("figures", models.JSONField()),
                ("correct", models.BooleanField(help_text="Whether the model got the sum right.")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="benchmarks",
                        to="cluster.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="AddressPlan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("plan", models.JSONField()),
                (
                    "change",
                    models.CharField(
                        blank=True, help_text="The name under which nodes keep their old state.", max_length=32
                    ),
                ),
                ("changed_nodes", models.JSONField(default=list)),
                ("applied_at", models.DateTimeField(auto_now_add=True)),
                ("rolled_back_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="address_plans", to="cluster.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Acceptance",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField()),
                ("summary", models.TextField()),
                (
                    "consequences",
                    models.JSONField(default=list, help_text="Key and summary of the warnings folded under it."),
                ),
                ("reason", models.CharField(max_length=500)),
                ("accepted_by", models.CharField(help_text="A name, so that it outlives the account.", max_length=150)),
                ("accepted_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[("active", "Active"), ("revoked", "Revoked"), ("lapsed", "Lapsed")],
                        default="active",
                        max_length=8,
                    ),
                ),
                ("revoked_by", models.CharField(blank=True, max_length=150)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="acceptances", to="cluster.cluster"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="ClusterPlan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("design", models.JSONField()),
                ("chosen", models.JSONField(default=dict, help_text="The node that a person said each unit is.")),
                (
                    "settled",
                    models.BooleanField(
                        default=False, help_text="Every unit has come, and got its notes and switch port."
                    ),
                ),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="cluster.cluster"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tone", models.CharField(max_length=8)),
                ("title", models.CharField(max_length=200)),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "destination",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="waiting", to="cluster.destination"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("admin", models.BooleanField(default=False)),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("operator", "Operator"), ("admin", "Admin")],
                        default="operator",
                        max_length=16,
                    ),
                ),
                ("note", models.CharField(blank=True, max_length=100)),
                ("expires_at", models.DateTimeField()),
                ("clusters", models.ManyToManyField(blank=True, related_name="invitations", to="cluster.cluster")),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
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
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32)),
                ("title", models.CharField(max_length=200)),
                ("params", models.JSONField(default=dict)),
                ("sealed_secrets", models.TextField(blank=True, help_text="Wiped when the job ends.")),
                ("exclusive", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("passed", "Passed"),
                            ("failed", "Failed"),
                            ("errored", "Errored"),
                            ("cancelled", "Cancelled"),
                            ("interrupted", "Interrupted"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("verdict", models.CharField(blank=True, max_length=8)),
                ("results", models.JSONField(default=list)),
                (
                    "output",
                    models.JSONField(default=dict, help_text="The keys that this kind of job adds to its JSON."),
                ),
                ("cancel_requested", models.BooleanField(default=False)),
                (
                    "pruned",
                    models.BooleanField(
                        db_default=False, help_text="Its log and raw samples were removed for their age."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="jobs", to="cluster.cluster"
                    ),
                ),
                (
                    "started_by",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to="cluster.worker"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Grounds",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("packed", models.BinaryField(help_text="A bundle, gzipped, with its real names.")),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="grounds", to="cluster.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Deployment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "recipe",
                    models.CharField(help_text="By name, since a model outlives edits of its recipe.", max_length=128),
                ),
                ("model", models.CharField(max_length=255)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("starting", "Starting"),
                            ("ready", "Ready"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        default="starting",
                        max_length=16,
                    ),
                ),
                ("endpoint", models.CharField(blank=True, max_length=300)),
                (
                    "local_url",
                    models.CharField(blank=True, help_text="The server as its own node reaches it.", max_length=300),
                ),
                (
                    "sealed_secrets",
                    models.TextField(blank=True, help_text="Its API key, and what to keep out of its logs."),
                ),
                (
                    "ranks",
                    models.JSONField(
                        default=list, help_text="Each has node, rank, container, env and argv, secrets masked."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deployments", to="cluster.cluster"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        help_text="It outlasts a restart.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        blank=True,
                        help_text="The launch.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="cluster.job",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Baseline",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("snapshot", models.JSONField()),
                (
                    "chosen_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="baseline", to="cluster.cluster"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="cluster.job",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Keeping",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "served_as",
                    models.CharField(blank=True, help_text="The name that requests must give.", max_length=255),
                ),
                ("gauges", models.JSONField(default=dict)),
                ("trouble", models.TextField(blank=True, help_text="Why it cannot be asked, or why it ended.")),
                ("looked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "settled",
                    models.BooleanField(default=False, help_text="It was stopped, or cleared away after it died."),
                ),
                ("restart", models.BooleanField(default=False)),
                (
                    "restarts",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="Tries in a row, handed on to its successor."
                    ),
                ),
                ("restart_at", models.DateTimeField(blank=True, null=True)),
                (
                    "deployment",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="keeping", to="cluster.deployment"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ModelGeometry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(help_text="As a recipe names it.", max_length=255)),
                ("revision", models.CharField(blank=True, max_length=100)),
                ("geometry", models.JSONField(default=dict)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("model", "revision"), name="one_geometry_a_revision")],
            },
        ),
        migrations.CreateModel(
            name="Node",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=70)),
                (
                    "number",
                    models.PositiveSmallIntegerField(
                        help_text="Its place in the cluster, and its host number on a switch."
                    ),
                ),
                ("address", models.CharField(max_length=255)),
                ("port", models.PositiveIntegerField(default=22)),
                ("user", models.CharField(max_length=64)),
                ("sealed_password", models.TextField(blank=True)),
                (
                    "sudo_asks",
                    models.BooleanField(
                        default=False, help_text="Whether sudo wanted a password when it was last run."
                    ),
                ),
                ("host_key", models.TextField()),
                (
                    "offered_host_key",
                    models.TextField(blank=True, help_text="A changed key that nobody has accepted yet."),
                ),
                ("machine", models.CharField(max_length=255, unique=True)),
                ("profile", models.JSONField(default=dict, help_text="Brand, OS, kernel and the like, as last seen.")),
                ("seen_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="nodes", to="cluster.cluster"
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "subject",
                    models.CharField(
                        help_text="A node, or a cable's ports, as in `spark1:0 spark2:1`.", max_length=160
                    ),
                ),
                ("text", models.TextField()),
                ("saved_by", models.CharField(max_length=150)),
                ("saved_at", models.DateTimeField(auto_now=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="cluster.cluster"
                    ),
                ),
            ],
            options={
                "ordering": ["subject"],
            },
        ),
        migrations.CreateModel(
            name="Observation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("node", models.CharField(max_length=70)),
                ("raw", models.JSONField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="observations", to="cluster.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Outset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("state", models.JSONField(help_text="The cluster as it was, for the audit log to compare with.")),
                (
                    "overridden",
                    models.JSONField(default=list, help_text="The keys of the claims that an admin set aside."),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="outset", to="cluster.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PasswordReset",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "created_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Plug",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("port", models.PositiveSmallIntegerField()),
                (
                    "cable",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="plugs", to="cluster.cable"
                    ),
                ),
                (
                    "node",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="plugs", to="cluster.node"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Recipe",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                (
                    "manifest",
                    models.JSONField(blank=True, default=dict, help_text="By path: sha256, size and executable."),
                ),
                (
                    "origin",
                    models.JSONField(blank=True, default=dict, help_text="If imported: repository, commit and path."),
                ),
                ("name", models.CharField(max_length=128, unique=True)),
                (
                    "approved",
                    models.BooleanField(default=False, help_text="A recipe is code that runs as root on the nodes."),
                ),
                (
                    "version",
                    models.PositiveIntegerField(default=1, help_text="Rises with each change of its text or files."),
                ),
                ("saved_at", models.DateTimeField(auto_now=True)),
                (
                    "saved_by",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="RecipeVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                (
                    "manifest",
                    models.JSONField(blank=True, default=dict, help_text="By path: sha256, size and executable."),
                ),
                (
                    "origin",
                    models.JSONField(blank=True, default=dict, help_text="If imported: repository, commit and path."),
                ),
                ("number", models.PositiveIntegerField()),
                ("approved", models.BooleanField(default=False)),
                ("remark", models.CharField(blank=True, max_length=200)),
                ("saved_at", models.DateTimeField()),
                (
                    "recipe",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="versions", to="cluster.recipe"
                    ),
                ),
                (
                    "saved_by",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["-number"],
            },
        ),
        migrations.CreateModel(
            name="Record",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("snapshot", models.JSONField()),
                (
                    "speeds",
                    models.JSONField(
                        blank=True, help_text="The snapshot's, apart, so that a chart reads little.", null=True
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="record", to="cluster.job"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("note", models.CharField(blank=True, max_length=200)),
                ("until", models.DateTimeField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="reservations", to="cluster.cluster"
                    ),
                ),
                (
                    "holder",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                ("nodes", models.ManyToManyField(related_name="reservations", to="cluster.node")),
            ],
            options={
                "ordering": ["until", "id"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("full", models.BooleanField(default=False)),
                ("every", models.CharField(max_length=8)),
                ("at", models.TimeField()),
                ("weekday", models.PositiveSmallIntegerField(default=0)),
                ("zone", models.CharField(max_length=64)),
                ("due_at", models.DateTimeField()),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="schedules", to="cluster.cluster"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100, unique=True)),
                ("sealed", models.TextField()),
                ("saved_at", models.DateTimeField(auto_now=True)),
                (
                    "saved_by",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="StatusLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("note", models.CharField(blank=True, max_length=100)),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="status_links", to="cluster.cluster"
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Switch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=63)),
                (
                    "model",
                    models.CharField(
                        choices=[("crs812", "MikroTik CRS812"), ("other", "Another switch")],
                        default="crs812",
                        max_length=16,
                    ),
                ),
                (
                    "address",
                    models.CharField(blank=True, help_text="Empty if Patchbay does not log in to it.", max_length=255),
                ),
                ("port", models.PositiveIntegerField(default=443)),
                ("user", models.CharField(blank=True, max_length=64)),
                ("sealed_password", models.TextField(blank=True)),
                (
                    "certificate",
                    models.CharField(blank=True, help_text="The SHA-256 that somebody has accepted.", max_length=64),
                ),
                (
                    "offered_certificate",
                    models.CharField(blank=True, help_text="One that nobody has accepted yet.", max_length=64),
                ),
                ("seen", models.JSONField(blank=True, help_text="Its menus as last read.", null=True)),
                ("seen_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="switches", to="cluster.cluster"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="SwitchPort",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(blank=True, max_length=63)),
                ("node_port", models.PositiveSmallIntegerField(default=0)),
                ("peer_port", models.CharField(blank=True, max_length=63)),
                (
                    "node",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="switch_ports",
                        to="cluster.node",
                    ),
                ),
                (
                    "peer",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cluster.switch",
                    ),
                ),
                (
                    "switch",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="ports", to="cluster.switch"
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("digest", models.CharField(max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("operator", "Operator"), ("admin", "Admin")],
                        default="admin",
                        max_length=16,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "expires_at",
                    models.DateTimeField(blank=True, help_text="Only the data folder's own token has none.", null=True),
                ),
                ("used_at", models.DateTimeField(blank=True, null=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cluster.cluster",
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        blank=True,
                        help_text="The token that made it.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cluster.token",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Vitals",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("trouble", models.TextField(blank=True, help_text="Why it could not be read.")),
                ("values", models.JSONField(default=dict)),
                (
                    "node",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="vitals", to="cluster.node"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Watching",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("enabled", models.BooleanField(default=True)),
                ("signs", models.JSONField(default=dict, help_text="Each node's, as last known.")),
                (
                    "signs_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="When a validation last replaced them."
                    ),
                ),
                ("reasons", models.JSONField(default=list, help_text="Why the verdict is stale.")),
                (
                    "stale_at",
                    models.DateTimeField(blank=True, help_text="When the latest of those reasons arose.", null=True),
                ),
                (
                    "told",
                    models.JSONField(default=list, help_text="The causes that have been announced and are not over."),
                ),
                (
                    "told_at",
                    models.DateTimeField(blank=True, help_text="The end of the last validation considered.", null=True),
                ),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="watching", to="cluster.cluster"
                    ),
                ),
                (
                    "worker",
                    models.ForeignKey(
                        blank=True,
                        help_text="The one that watches it.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="cluster.worker",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("who", models.CharField(blank=True, help_text="Empty for the panel itself.", max_length=150)),
                ("action", models.CharField(max_length=64)),
                ("target", models.CharField(blank=True, max_length=255)),
                ("cluster_name", models.CharField(blank=True, max_length=63)),
                ("before", models.JSONField(blank=True, null=True)),
                ("after", models.JSONField(blank=True, null=True)),
                (
                    "words",
                    models.TextField(
                        blank=True, help_text="All of the above, case-folded: both databases search it alike."
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="cluster.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
                "indexes": [models.Index(fields=["cluster", "-id"], name="cluster_ent_cluster_51815b_idx")],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("issuer", models.CharField(max_length=255)),
                ("subject", models.CharField(max_length=255)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identities",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("issuer", "subject"), name="one_account_an_identity")],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "kind",
                    models.CharField(
                        choices=[("step", "Step"), ("line", "Line"), ("result", "Result"), ("end", "End")], max_length=8
                    ),
                ),
                ("node", models.CharField(blank=True, max_length=255)),
                ("text", models.TextField(blank=True)),
                ("data", models.JSONField(blank=True, null=True)),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="cluster.job",
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "indexes": [
                    models.Index(
                        condition=models.Q(("data__isnull", False)), fields=["job", "number"], name="all_but_lines"
                    )
                ],
                "constraints": [models.UniqueConstraint(fields=("job", "number"), name="one_event_a_number")],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("operator", "Operator"), ("admin", "Admin")], max_length=16
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="memberships", to="cluster.cluster"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
                "constraints": [models.UniqueConstraint(fields=("user", "cluster"), name="one_role_a_cluster")],
            },
        ),
        migrations.AddConstraint(
            model_name="node",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_node_a_name"),
        ),
        migrations.AddConstraint(
            model_name="node",
            constraint=models.UniqueConstraint(fields=("cluster", "number"), name="one_node_a_number"),
        ),
        migrations.AddConstraint(
            model_name="note",
            constraint=models.UniqueConstraint(fields=("cluster", "subject"), name="one_note_a_subject"),
        ),
        migrations.AddConstraint(
            model_name="plug",
            constraint=models.UniqueConstraint(fields=("node", "port"), name="one_cable_a_port"),
        ),
        migrations.AddConstraint(
            model_name="plug",
            constraint=models.CheckConstraint(condition=models.Q(("port__in", (0, 1))), name="two_ports_a_node"),
        ),
        migrations.AddConstraint(
            model_name="recipeversion",
            constraint=models.UniqueConstraint(fields=("recipe", "number"), name="one_version_a_number"),
        ),
        migrations.AddConstraint(
            model_name="switch",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="one_switch_a_name"),
        ),
        migrations.AddConstraint(
            model_name="switchport",
            constraint=models.UniqueConstraint(fields=("node", "node_port"), name="one_seat_a_port"),
        ),
        migrations.AddConstraint(
            model_name="switchport",
            constraint=models.CheckConstraint(condition=models.Q(("node_port__in", (0, 1))), name="two_seats_a_node"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["cluster", "kind", "-id"], name="cluster_job_cluster_6405c1_idx"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["cluster", "state", "kind"], name="job_by_state_and_kind"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(cluster.models.jobs.HasBandwidth("output")),
                fields=["cluster", "kind", "-id"],
                name="job_with_bandwidth",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("exclusive", True)), fields=["cluster", "-id"], name="job_that_changes"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(condition=models.Q(("sealed_secrets__gt", "")), fields=["id"], name="job_with_secrets"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["state"], name="cluster_job_state_5b9a99_idx"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("exclusive", True), ("state__in", ("queued", "running"))),
                fields=("cluster",),
                name="one_change_a_cluster",
            ),
        ),
    ]
