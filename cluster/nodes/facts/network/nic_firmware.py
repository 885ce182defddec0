"""Parses the ConnectX-7's firmware versions from `devlink`, which does not touch the card."""

import json

COMMAND = ["devlink", "--json", "dev", "info"]
NO_VERSION = ("255.255.65535", "0.0.0000")  # what the driver says when the card would not tell


def parse_pending(text: str) -> str:
    """Return the version that is written to the card but not yet running, if one is known."""
    try:
        cards = [
            card["versions"]
            for card in json.loads(text)["info"].values()
            if card.get("driver") == "mlx5_core"
        ]
        pairs = [
            (str(card["running"]["fw.version"]), str(card["stored"]["fw.version"]))
            for card in cards
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
    for running, stored in pairs:
        if stored != running and running not in NO_VERSION and stored not in NO_VERSION:
            return stored
    return ""
