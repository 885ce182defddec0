"""Makes SSH keys for simulated units, and looks them up in authorized_keys."""

from cluster import panel_keys


def new_pair() -> tuple[str, str]:
    """Return the private key's file, and the public key as "TYPE BASE64"."""
    key = panel_keys.Key(panel_keys.generate())
    return key.private, key.public


def lists(authorized_keys: str, public_key: str) -> bool:
    blob = public_key.split()[1]
    return any(
        blob in line.split()
        for line in authorized_keys.splitlines()
        if not line.lstrip().startswith("#")
    )
