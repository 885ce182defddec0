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
from cluster.models.team import Token
from cluster.results import Problem, Result
from cluster.text import listed
from tasks.gateway import usage
from tasks.health import database, keys
from tasks.jobs import endings
from tasks.panel.backup import archive, files, integrity, old_files, saving, tables


class Restored(NamedTuple):
    made_at: str
    replaced: Path | None  # a backup of what was there


def restore(file: IO[bytes], passphrase: Callable[[], str], replace: bool) -> Restored:
    """Restore a backup, and upgrade it to this version.

    Nothing is changed until the whole file has been read once. If it is killed, it can run again.
    """
    unfinished = integrity.restoring_file()
    has_database = not unfinished.exists() and _has_database()
    if has_database and not replace:
        fix = (
            "Set PATCHBAY_HOME to an empty folder, or pass --replace,"
            " which backs this one up first."
        )
        raise Problem("restore.home", f"The panel in {home.folder()} already has a database.", fix)
    passphrase = cache(passphrase)
    made_at, migrations, incoming = _check(file, passphrase)
    occasion = old_files.timestamped("restore")
    if unfinished.exists():  # what was there was kept by the first try
        replaced = None
    elif has_database:
        replaced = _save_or_keep(occasion)
    else:
        replaced = _save_lost_files(files.lost_by(incoming), occasion, replace)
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
        tables.reset_sequences(models.values())
    call_command("migrate", interactive=False, verbosity=0)
    # A new key with a revoked key's id would be charged with that one's usage.
    tables.number_after(Token, usage.highest_key_id())
    _end_unfinished_work()
    after = {"backup made at": made_at}
    if replaced:
        after["what was there"] = str(replaced)
    audit.record(audit.COMMAND_LINE, "backup.restore", home.folder(), after=after)
    database.damage_file().unlink(missing_ok=True)
    unfinished.unlink()
    return Restored(made_at, replaced)


def restore_keys(file: IO[bytes], passphrase: Callable[[], str]) -> Restored:
    """Take from the backup only the keys that are lost here. The database stays as it is."""
    integrity.require_no_restore()
    integrity.require_database()
    made_at, _, incoming = _check(file, passphrase)
    models = tables.present_models()
    vault_is_lost, ssh_is_lost = keys.lost(models)
    if not (vault_is_lost or ssh_is_lost):
        summary = "The keys fit the database, so nothing was changed."
        raise Problem("restore.home", summary, "Start the panel.")
    before = files.dump(files.KEYS)
    kept = old_files.keep_files(before, f"keys-before-{old_files.timestamped('restore')}")
    # Secrets may be under the keys that are here, as well as under the backup's.
    newer = [vault.Key(key.text, timezone.now()) for key in keys.readable_ring()]
    for line in incoming:
        if vault_is_lost and line["file"] == vault.KEY_FILE:
            files.put(line, home.folder())
            vault.store_keys([*vault.key_ring(), *newer])
        elif ssh_is_lost and line["file"].startswith(panel_keys.KEY_FILE):
            files.put(line, home.folder())
    if any(keys.lost(models)):
        files.clear(files.KEYS)
        for line in before:
            files.put(line, home.folder())
        summary = "The keys in this backup do not fit either, so none was taken."
        fix = (
            "Use a backup that was made after the last rotation."
            " Without one, run `patchbay reset keys`."
        )
        raise Problem("restore.keys", summary, fix)
    return Restored(made_at, kept)


def require_replaceable() -> None:
    """Raise unless a damaged database can be moved away."""
    if connection.vendor != "sqlite":
        fix = "Create an empty database, name it in PATCHBAY_DATABASE_URL, and run this again."
        summary = "A damaged PostgreSQL database cannot be moved away, so it is left alone."
        raise Problem("restore.home", summary, fix)


def _has_database() -> bool:
    with database.unless_damaged():
        return bool(tables.applied())
    return True


def _save_or_keep(occasion: str) -> Path:
    """Back the database up. If it is damaged, keep its file instead."""
    with database.unless_damaged():
        database.require_intact()
        return saving.save_before(occasion)
    require_replaceable()
    return old_files.keep_sqlite(f"damaged-before-{occasion}")


def _empty_database() -> None:
    if connection.vendor == "sqlite":
        for path in old_files.sqlite_files():
            path.unlink()
    else:
        tables.drop_all()


def _save_lost_files(lost: list[archive.Line], occasion: str, replace: bool) -> Path | None:
    """Save the files that would be lost, or raise without `replace`.

    Keys beside an empty database belong to a panel whose database these settings do not name.
    """
    if not lost:
        return None
    if not replace:
        names = listed(dict.fromkeys(line["file"].partition("/")[0] for line in lost))
        summary = (
            f"{home.folder()} holds another panel's {names},"
            " though these settings name an empty database."
        )
        fix = (
            "Set PATCHBAY_HOME to an empty folder, or pass --replace,"
            " which saves those files first."
        )
        raise Problem("restore.home", summary, fix)
    return old_files.keep_files(lost, f"files-before-{occasion}")


def _check(
    file: IO[bytes], passphrase: Callable[[], str]
) -> tuple[str, list[tables.Migration], list[archive.Line]]:
    """Read the whole backup, and return its date, migrations and files. Raise if it is unfit."""
    lines = archive.read(file, passphrase)
    try:
        header = next(lines)
        migrations = [(app, name) for app, name in header["migrations"]]
        if tables.unknown(migrations):
            raise archive.too_new()
        models = tables.models_at(migrations)
        incoming = []
        for line in lines:
            if "file" in line:
                files.check(line)
                incoming.append(line)
            elif set(line["columns"]) != set(tables.fields_by_column(models[line["table"]])):
                raise archive.damaged()
        return str(header["made_at"]), migrations, incoming
    except (LookupError, TypeError, ValueError):
        raise archive.damaged() from None


def _end_unfinished_work() -> None:
    """End the work that was under way when the backup was made.

    The nodes have moved on since. Recovering an apply of that day could undo a network that works.
    """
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
