"""Replaces lost keys or a broken database, for an owner who has no backup."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from django.db import connection, transaction

from cluster import audit, home, panel_keys, vault
from cluster.results import Problem
from tasks.health import database, keys
from tasks.health.encrypted_columns import stored_secrets
from tasks.panel.backup import files, integrity, old_files, restoring, saving, tables


class KeysReset(NamedTuple):
    kept: Path  # a backup of what was there
    forgotten: list[str]  # what each forgotten secret belonged to
    new_ssh_key: bool


def reset_keys(confirm: Callable[[str], None]) -> KeysReset:
    """Replace each key that is lost, and forget the secrets that no key opens."""
    integrity.require_no_restore()
    integrity.require_database()
    models = tables.present_models()
    vault_is_lost, ssh_is_lost = keys.lost(models)
    if not (vault_is_lost or ssh_is_lost):
        summary = "The keys fit the database, so nothing was changed."
        raise Problem("reset.needless", summary, "Start the panel.")
    confirm("Replace the lost keys, and forget each stored secret that no key opens?")
    kept = saving.save_before(old_files.timestamped("reset"))
    ring = keys.readable_ring()
    stored = list(stored_secrets(models))
    lost = [secret for secret in stored if not secret.opens_with(ring)]
    if vault_is_lost and lost == stored:
        vault.store_keys([vault.Key.new()])
    if ssh_is_lost:
        panel_keys.reset()
    with transaction.atomic():
        forgotten = list(dict.fromkeys(secret.forget() for secret in lost))
        if not tables.due(tables.applied()):
            after = {"secrets forgotten": len(lost)}
            audit.record(audit.COMMAND_LINE, "keys.reset", home.folder(), after=after)
        if ssh_is_lost:
            keys.forget_accepted(models)
    return KeysReset(kept, forgotten, ssh_is_lost)


def reset_database(confirm: Callable[[str], None]) -> Path:
    """Move the broken database away, so that the next start makes a new one. The SSH key stays."""
    if _is_intact():
        summary = "The database is not damaged, so nothing was changed."
        raise Problem("reset.needless", summary, "Start the panel.")
    confirm(
        "Start an empty panel, without the clusters, recipes, history and accounts that were here?"
    )
    name = old_files.timestamped("before-reset")
    if connection.vendor == "sqlite":
        kept = old_files.keep_sqlite(name)
    else:
        kept = old_files.keep_files(files.dump(files.KEYS), name)
        tables.drop_all()
    for file in (home.TOKEN_FILE, vault.KEY_FILE, database.DAMAGE_FILE, integrity.RESTORING_FILE):
        (home.folder() / file).unlink(missing_ok=True)
    return kept


def _is_intact() -> bool:
    with database.unless_damaged():
        if integrity.restoring_file().exists() or integrity.is_emptied():
            return False
        database.require_intact()
        if not database.damage_file().exists():
            return True
    restoring.require_replaceable()
    return False
