"""Fills a data folder and its database from a backup."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from django.core.management import call_command
from django.db import transaction
from django.utils import timezone

from cluster import audit, home
from cluster.models import Deployment, Job, Worker
from cluster.models.history import Delivery
from cluster.models.jobs import ACTIVE
from cluster.models.running import Keeping
from cluster.results import Problem, Result
from cluster.text import listed
from tasks import endings
from web.backup import archive, files, saving, tables


class Restored(NamedTuple):
    made_at: str
    replaced: Path | None  # a backup of what was there


def restore(file: IO[bytes], passphrase: Callable[[], str], replace: bool) -> Restored:
    """Nothing is touched until the whole file has been read once."""
    present = tables.applied()
    if present and not replace:
        fix = "Set PATCHBAY_HOME to an empty folder, or pass --replace, which backs this one up first."
        raise Problem("restore.home", f"The panel in {home.folder()} already has a database.", fix)
    passphrase = cache(passphrase)
    made_at, migrations, coming = _check(file, passphrase)
    occasion = f"restore-{timezone.now():%Y%m%d-%H%M%S}"
    replaced = saving.save_first(occasion) if present else _set_aside(files.lost_by(coming), occasion, replace)
    tables.drop(present)
    tables.create(migrations)
    models = tables.models_at(migrations)
    files.clear()
    with transaction.atomic():
        for line in archive.read(file, passphrase):
            if "file" in line:
                files.put(line, home.folder())
            elif "table" in line:
                tables.fill(models[line["table"]], line)
        tables.count_on(models.values())
    call_command("migrate", interactive=False, verbosity=0)
    _drop_work_in_hand()
    after = {"backup made at": made_at} | ({"what was there": str(replaced)} if replaced else {})
    audit.record(audit.COMMAND_LINE, "backup.restore", home.folder(), after=after)
    return Restored(made_at, replaced)


def _set_aside(lost: list[archive.Line], occasion: str, replace: bool) -> Path | None:
    """Keys with no database here are those of a panel whose database these settings do not name."""
    if not lost:
        return None
    if not replace:
        names = listed(dict.fromkeys(line["file"].partition("/")[0] for line in lost))
        summary = f"{home.folder()} holds another panel's {names}, though these settings name an empty database."
        fix = "Set PATCHBAY_HOME to an empty folder, or pass --replace, which sets those files aside first."
        raise Problem("restore.home", summary, fix)
    folder = home.folder() / saving.FOLDER / f"files-before-{occasion}"
    for line in lost:
        files.put(line, folder)
    return folder


def _check(file: IO[bytes], passphrase: Callable[[], str]) -> tuple[str, list[tables.Migration], list[archive.Line]]:
    lines = archive.read(file, passphrase)
    try:
        header = next(lines)
        migrations = [(app, name) for app, name in header["migrations"]]
        if tables.unknown(migrations):
            raise archive.too_new()
        models, coming = tables.models_at(migrations), []
        for line in lines:
            if "file" in line:
                files.check(line)
                coming.append(line)
            elif set(line["columns"]) != {field.column for field in models[line["table"]]._meta.local_concrete_fields}:
                raise archive.damaged()
        return str(header["made_at"]), migrations, coming
    except (LookupError, TypeError, ValueError):
        raise archive.damaged() from None


def _drop_work_in_hand() -> None:
    """The nodes have moved on since. Recovering an apply of that day could undo a network that works."""
    summary = "This job was under way when the backup was made, so how it ended is not known."
    result = Result("job.interrupted", "unknown", (), summary, "Validate the cluster.")
    for job in Job.objects.filter(state__in=ACTIVE):
        endings.end(job, Job.State.INTERRUPTED, "error", [result.to_json()])
    starting = Deployment.objects.filter(state=Deployment.State.STARTING)
    starting.update(state=Deployment.State.FAILED, ended_at=timezone.now())
    Keeping.objects.update(restart_at=None)
    Deployment.objects.update(uncleared=None)
    Delivery.objects.all().delete()
    Worker.objects.all().delete()
