"""Replaces sshd's host keys. No private key leaves the node, and each step can be repeated."""

import json

from .basics import Call, by_name

STAGED = "/etc/ssh/patchbay-host-keys.json"
DRAFT = "/etc/ssh/patchbay-draft-key"


def _staged(call: Call) -> dict[str, dict[str, str]]:
    return dict(json.loads(call.host.read(STAGED) or "{}"))


def _generate(call: Call, path: str) -> dict[str, str]:
    host = call.host
    kind = path.split("_")[-2]
    drafts = (DRAFT, f"{DRAFT}.pub")
    try:
        for draft in drafts:
            host.remove(draft)
        argv = ["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "patchbay-host", "-f", DRAFT]
        made = host.run(argv, timeout=120)
        private, public = (host.read(draft) for draft in drafts)
    finally:
        for draft in drafts:
            host.remove(draft)
    if made.code or not (private and public):
        raise RuntimeError(made.err.strip() or "ssh-keygen made no key")
    return {"old": host.read(f"{path}.pub") or "", "new": public, "private": private}


def stage(call: Call, paths: list[str]) -> list[tuple[str, str]]:
    """Make new keys beside those in use, if not done yet. Return each old and new public key."""
    if not _staged(call):
        call.host.write(STAGED, json.dumps({path: _generate(call, path) for path in paths}), 0o600)
    return [(key["old"], key["new"]) for key in _staged(call).values()]


def install(call: Call) -> None:
    """Put the staged keys in use.

    sshd reads only the private half, so a stop between the two files does no harm.
    """
    for path, key in _staged(call).items():
        call.host.write(path, key["private"], 0o600)
        call.host.write(f"{path}.pub", key["new"], 0o644)


def finish(call: Call) -> None:
    call.host.remove(STAGED)


OPERATIONS = by_name("host_keys.", stage, install, finish)
