"""The ways on for an owner who has lost a key or the database, and has no backup."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from django.db import connection, transaction

from cluster import audit, home, panel_keys, vault
from cluster.results import Problem
from tasks.health import database, keys
from tasks.panel import rotation
from tasks.panel.backup import aside, files, restoring, saving, soundness, tables


class KeysReset(NamedTuple):
    kept: Path  # a backup of what was there
    forgotten: list[str]  # whose secret
    new_ssh_key: bool


def reset_keys(confirm: Callable[[str], None]) -> KeysReset:
    """Replace each key that is lost, and forget the secrets that no key opens."""
    soundness.require_no_restore()
    soundness.require_database()
    models = tables.present_models()
    vault_is_lost, ssh_is_lost = keys.lost(models)
    if not (vault_is_lost or ssh_is_lost):
        raise Problem(
            "reset.needless",
            "The keys fit the database, so nothing was changed.",
            "Start the panel.",
        )
    confirm("Replace the lost keys, and forget each stored secret that no key opens?")
    kept = saving.save_first(aside.occasion("reset"))
    ring, stored = keys.readable_ring(), list(rotation.stored_secrets(models))
    lost = [one for one in stored if not one.opens_with(ring)]
    if vault_is_lost and lost == stored:
        vault.store_keys([vault.Key.new()])
    if ssh_is_lost:
        panel_keys.start_afresh()
    with transaction.atomic():
        forgotten = list(dict.fromkeys(one.forget() for one in lost))
        if not tables.due(tables.applied()):
            audit.record(
                audit.COMMAND_LINE,
                "keys.reset",
                home.folder(),
                after={"secrets forgotten": len(lost)},
            )
        if ssh_is_lost:
            keys.forget_accepted(models)
    return KeysReset(kept, forgotten, ssh_is_lost)


def reset_database(confirm: Callable[[str], None]) -> Path:
    """Set the broken database aside, so that the next start makes a new one. The SSH key stays."""
    if _is_sound():
        raise Problem(
            "reset.needless", "The database is sound, so nothing was changed.", "Start the panel."
        )
    confirm(
        "Start an empty panel, without the clusters, recipes, history and accounts that were here?"
    )
    name = aside.occasion("before-reset")
    if connection.vendor == "sqlite":
        kept = aside.keep_sqlite(name)
    else:
        kept = aside.keep_files(files.dump(files.KEYS), name)
        tables.drop_all()
    for file in (home.TOKEN_FILE, vault.KEY_FILE, database.DAMAGE_FILE, soundness.RESTORING_FILE):
        (home.folder() / file).unlink(missing_ok=True)
    return kept


def _is_sound() -> bool:
    with database.unless_damaged():
        if soundness.restoring_file().exists() or soundness.is_emptied():
            return False
        database.require_intact()
        if not database.damage_file().exists():
            return True
    restoring.require_replaceable()
    return False
