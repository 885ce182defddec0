"""Checks that the keys in the data folder are those that the database was written with.

Each function takes the models of the database's own version, which need not be today's.
"""

from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import Model, QuerySet

from cluster import home, panel_faults, panel_keys, vault
from cluster.panel_faults import PanelFault
from cluster.text import listed
from tasks.health.encrypted_columns import stored_secrets

MAX_NAMED = 5
SAMPLE = 5  # of each column, where one secret that opens is enough

Models = Sequence[type[Model]]


def require_fitting(models: Models, every_secret: bool = False) -> None:
    """Raise if a key that the database needs is missing, damaged or another panel's.

    One secret that opens is proof enough, unless `every_secret`.
    """
    try:
        _require_vault_key(models, every_secret)
        _require_ssh_key(models)
    except PermissionError as error:  # as after `sudo cp`
        raise panel_faults.key_unreadable(error.filename) from None


def stamps() -> list[tuple[str, int]]:
    """Return a value that changes whenever a key's file does."""
    paths = (home.folder() / name for name in (vault.KEY_FILE, panel_keys.KEY_FILE))
    return [(path.name, path.stat().st_ctime_ns) for path in paths if path.exists()]


def lost(models: Models) -> tuple[bool, bool]:
    """Say whether the vault's key fails to open any secret, and whether the SSH key is lost."""
    vault_key_lost = _fails(lambda: _require_vault_key(models, every_secret=True))
    ssh_key_lost = _fails(lambda: _require_ssh_key(models))
    return vault_key_lost, ssh_key_lost


def make_missing() -> None:
    """Make each missing key. Call it only once `require_fitting` has shown that it is safe."""
    vault.read_or_make()
    panel_keys.read_or_make()


def readable_ring() -> list[vault.Key]:
    """Return the vault's keys, or none if its file is missing or damaged."""
    is_readable = (home.folder() / vault.KEY_FILE).exists() and not _fails(vault.key_ring)
    return vault.key_ring() if is_readable else []


def forget_accepted(models: Models) -> None:
    """Forget which of the panel's SSH keys each node was given."""
    for nodes in _nodes(models):
        if hasattr(nodes.model, "panel_keys"):
            nodes.update(panel_keys=[])


def _require_vault_key(models: Models, every_secret: bool) -> None:
    stored = list(stored_secrets(models, most=None if every_secret else SAMPLE))
    if not _exists(vault.KEY_FILE, needed=bool(stored)):
        return
    ring = vault.key_ring()
    if stored and not any(secret.opens_with(ring) for secret in stored):
        raise panel_faults.key_lost(vault.KEY_FILE, "opens none of the stored secrets")
    unreadable = (
        [secret for secret in stored if not secret.opens_with(ring)] if every_secret else []
    )
    if unreadable:
        raise panel_faults.key_lost(
            vault.KEY_FILE, f"does not open the secret of {listed(unreadable[:MAX_NAMED])}"
        )


def _require_ssh_key(models: Models) -> None:
    if not _exists(panel_keys.KEY_FILE, needed=any(nodes.exists() for nodes in _nodes(models))):
        return
    # Read the keys first, since a rotation may drop one that the nodes have stopped using.
    own = {key.public for key in panel_keys.ring()}
    accepted = [getattr(node, "panel_keys", []) for nodes in _nodes(models) for node in nodes]
    # An empty list means that the node's keys are not known.
    if accepted and all(keys and own.isdisjoint(keys) for keys in accepted):
        raise panel_faults.key_lost(panel_keys.KEY_FILE, "is not the key that the nodes were given")


def _nodes(models: Models) -> list[QuerySet[Any]]:
    return [model._base_manager.all() for model in models if model._meta.db_table == "cluster_node"]


def _exists(name: str, needed: bool) -> bool:
    exists = (home.folder() / name).exists()
    if needed and not exists:
        raise panel_faults.key_lost(name, "is missing")
    return exists


def _fails(check: Callable[[], object]) -> bool:
    try:
        check()
    except PanelFault:
        return True
    return False
