"""Parses the login user's public keys and authorized_keys. No private key is read."""

import re

from cluster.nodes.facts.raw import Raw, Request

OWN_KEY = "id_patchbay"
REQUEST = Request(files=("~/.ssh/*.pub", "~/.ssh/authorized_keys"), links=("~/.ssh/*",))


def _folder(raw: Raw) -> str:
    return f"{raw.login.get('home', '')}/.ssh"


def _keys_in(text: str) -> set[str]:
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    return {key for line in lines for key in re.findall(r"(?<!\S)AAAA[A-Za-z0-9+/=]+", line)}


def _usable(raw: Raw) -> dict[str, set[str]]:
    """Return the public keys whose private half exists, by the path of that half."""
    public = {
        path.removesuffix(".pub"): text for path, text in raw.files.items() if path.endswith(".pub")
    }
    return {path: _keys_in(text) for path, text in public.items() if path in raw.links}


def _authorized(raw: Raw) -> str:
    return raw.text(f"{_folder(raw)}/authorized_keys")


def has_own_key(raw: Raw) -> bool:
    """Return whether the node has the key that Patchbay makes for it."""
    return f"{_folder(raw)}/{OWN_KEY}" in _usable(raw)


def accepts_key_of(host: Raw, guest: Raw) -> bool:
    """Return whether `host` accepts one of `guest`'s keys."""
    return any(keys & _keys_in(_authorized(host)) for keys in _usable(guest).values())


def had_peer_ssh(name: str, raws: dict[str, Raw]) -> bool:
    """Return whether Patchbay has ever set up node-to-node SSH for this node."""
    return has_own_key(raws[name]) or any(
        f"patchbay-{name}" in _authorized(raw).split() for raw in raws.values()
    )


def login_name(peer: str) -> str:
    """Return the name under which a node's report holds its login to a peer."""
    return f"ssh {peer}"
