"""Edits the login user's ~/.ssh: Patchbay's lines in it, and the node's key for its peers."""

from .basics import Call, by_name
from .host import MAX_FILE

KEY_NAME = "id_patchbay"


def _folder(call: Call) -> str:
    return f"{call.host.login()['home']}/.ssh"


def set_block(call: Call, name: str, label: str, lines: list[str], dry_run: bool = False) -> bool:
    """Set the lines of one labelled block in ~/.ssh/NAME, and say whether they differed."""
    path = f"{_folder(call)}/{name}"
    begin, end = f"# BEGIN {label}", f"# END {label}"
    old = call.host.read(path)
    if old is None and call.host.glob(path):
        raise PermissionError(
            f"{path} cannot be read; make it belong to {call.host.login()['user']}"
        )
    if len(old or "") >= MAX_FILE:  # only its start was read, and the rest would be lost
        raise ValueError(f"{path} is too large to edit; keep it under {MAX_FILE >> 20} MiB")
    before = (old or "").splitlines()
    block = [begin, *lines, end] if lines else []
    if begin in before and end in before[before.index(begin) :]:
        first = before.index(begin)
        after = [*before[:first], *block, *before[before.index(end, first) + 1 :]]
    else:
        after = [*(line for line in before if line != begin), *block]
    if after != before and not dry_run:
        call.host.make_folder(_folder(call), 0o700)
        call.host.write(path, "".join(f"{line}\n" for line in after), 0o600)
    return after != before


def own_key(call: Call, create: bool) -> str | None:
    """Return the public half of this node's key. The private half never leaves the node."""
    path = f"{_folder(call)}/{KEY_NAME}"
    if create and not (call.host.glob(path) and call.host.glob(f"{path}.pub")):
        drop_key(call)
        call.host.make_folder(_folder(call), 0o700)
        made = call.host.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "patchbay-node", "-f", path]
        )
        if made.code:
            raise RuntimeError(made.err.strip())
    return call.host.read(f"{path}.pub") if call.host.glob(path) else None


def drop_key(call: Call) -> None:
    for suffix in ("", ".pub"):
        call.host.remove(f"{_folder(call)}/{KEY_NAME}{suffix}")


OPERATIONS = by_name("trust.", set_block, own_key, drop_key)
