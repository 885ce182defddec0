"""Parses GRUB's menu: which kernels a node can boot, and with which options."""

import re
from typing import NamedTuple

from cluster.nodes.facts.raw import Raw, Request

PATH = "/boot/grub/grub.cfg"
COMMAND = "boot menu"
DROP_INS = "/etc/default/grub.d/zz-patchbay-*.cfg"
# Only these lines leave the node, since the file may hold password hashes.
_LINES = "^[[:blank:]]*(linux[[:blank:]]|set default=).*"
ROOT_REQUEST = Request(commands={COMMAND: ["grep", "-aHnoE", _LINES, PATH]})


class Menu(NamedTuple):
    # By kernel release, in the menu's order; empty if the menu could not be read.
    options: dict[str, str]
    pinned: bool  # the owner has chosen an entry, so the first may not be the one that boots
    saved: bool = False  # the choice is kept outside the menu, and may be the first entry after all


def parse_menu(raw: Raw) -> Menu:
    text = raw.stdout(COMMAND) or ""
    options: dict[str, str] = {}
    for release, words in re.findall(r"\blinux\s+\S*/vmlinuz-(\S+)(.*)", text):
        # A kernel's recovery entry comes after its usual one.
        options.setdefault(release, words.strip())
    pinned = bool(options) and 'set default="0"' not in text
    return Menu(options, pinned, saved="saved_entry" in text)


def drop_in(option: str) -> str:
    """Return the path of the file in which Patchbay sets this kernel option."""
    return DROP_INS.replace("*", re.split("[^A-Za-z0-9_.-]", option)[0])
