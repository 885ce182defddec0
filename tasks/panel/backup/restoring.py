"""Fills a data folder and its database from a backup."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from cluster import audit, home, panel_keys, vault
from cluster.models.jobs import ACTIVE, Job, Worker
from cluster.models.monitoring import Delivery
from cluster.models.serving import Deployment, DeploymentHealth
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.health import database, keys
from tasks.jobs import endings
from tasks.panel.backup import archive, aside, files, saving, soundness, tables


class Restored(NamedTuple):
    made_at: str
    replaced: Path | None  # a backup of what was there


def restore(file: IO[bytes], passphrase: Callable[[], str], replace: bool) -> Restored:
    """Nothing is touched until the whole file has been read once. If it is killed, it can be run again."""
    unfinished = soundness.restoring_file()
    is_used = not unfinished.exists() and _is_used()
    if is_used and not replace:
        fix = (
            "Set PATCHBAY_HOME to an empty folder, or pass --replace, which backs this one up"
            " first."
        )
        raise Problem("restore.home", f"The panel in {home.folder()} already has a database.", fix)
    passphrase = cache(passphrase)
    made_at, migrations, coming = _check(file, passphrase)
    occasion = aside.occasion("restore")
    if unfinished.exists():  # what was there was kept by the first try
        replaced = None
    elif is_used:
        replaced = _save_or_keep(occasion)
    else:
        replaced = _set_aside(files.lost_by(coming), occasion, replace)
    unfinished.touch()
    _empty_database()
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
    database.damage_file().unlink(missing_ok=True)
    unfinished.unlink()
    return Restored(made_at, replaced)


def restore_keys(file: IO[bytes], passphrase: Callable[[], str]) -> Restored:
    """Take from the backup only the keys that are lost here. The database stays as it is."""
    soundness.require_no_restore()
    soundness.require_database()
    made_at, _, coming = _check(file, passphrase)
    models = tables.present_models()
    vault_is_lost, ssh_is_lost = keys.lost(models)
    if not (vault_is_lost or ssh_is_lost):
        raise Problem(
            "restore.home", "The keys fit the database, so nothing was changed.", "Start the panel."
        )
    before = files.dump(files.KEYS)
    kept = aside.keep_files(before, f"keys-before-{aside.occasion('restore')}")
    newer = [
        vault.Key(key.text, timezone.now()) for key in keys.readable_ring()
    ]  # secrets may be under either
    for line in coming:
        if vault_is_lost and line["file"] == vault.KEY_FILE:
            files.put(line, home.folder())
            vault.store_keys([*vault.key_ring(), *newer])
        elif ssh_is_lost and line["file"].startswith(panel_keys.KEY_FILE):
            files.put(line, home.folder())
    if any(keys.lost(models)):
        files.clear(files.KEYS)
        for line in before:
            files.put(line, home.folder())
        fix = (
            "Use a backup that was made after the last rotation. Without one, run `patchbay reset"
            " keys`."
        )
        raise Problem(
            "restore.keys", "The keys in this backup do not fit either, so none was taken.", fix
        )
    return Restored(made_at, kept)


def require_replaceable() -> None:
    """Raise unless a damaged database can be set aside."""
    if connection.vendor != "sqlite":
        fix = "Create an empty database, name it in PATCHBAY_DATABASE_URL, and run this again."
        raise Problem(
            "restore.home",
            "A damaged PostgreSQL database cannot be set aside, so it is left alone.",
            fix,
        )


def _is_used() -> bool:
    with database.unless_damaged():
        return bool(tables.applied())
    return True


def _save_or_keep(occasion: str) -> Path:
    """Back the database up. If it is damaged, keep its file instead."""
    with database.unless_damaged():
        database.require_intact()
        return saving.save_first(occasion)
    require_replaceable()
    return aside.keep_sqlite(f"damaged-before-{occasion}")


def _empty_database() -> None:
    if connection.vendor == "sqlite":
        for path in aside.sqlite_files():
            path.unlink()
    else:
        tables.drop_all()


def _set_aside(lost: list[archive.Line], occasion: str, replace: bool) -> Path | None:
    """Keys with no database here are those of a panel whose database these settings do not name."""
    if not lost:
        return None
    if not replace:
        names = listed(dict.fromkeys(line["file"].partition("/")[0] for line in lost))
        summary = (
            f"{home.folder()} holds another panel's {names}, though these settings name an empty"
            " database."
        )
        fix = (
            "Set PATCHBAY_HOME to an empty folder, or pass --replace, which sets those files aside"
            " first."
        )
        raise Problem("restore.home", summary, fix)
    return aside.keep_files(lost, f"files-before-{occasion}")


def _check(
    file: IO[bytes], passphrase: Callable[[], str]
) -> tuple[str, list[tables.Migration], list[archive.Line]]:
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
            elif set(line["columns"]) != {
                field.column for field in models[line["table"]]._meta.local_concrete_fields
            }:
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
    DeploymentHealth.objects.update(restart_at=None)
    Deployment.objects.update(uncleared=None)
    Delivery.objects.all().delete()
    Worker.objects.all().delete()
