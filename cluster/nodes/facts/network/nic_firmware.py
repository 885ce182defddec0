"""The ConnectX-7's firmware according to `devlink`, which asks the driver and leaves the card alone."""

import json

COMMAND = ["devlink", "--json", "dev", "info"]
NO_VERSION = ("255.255.65535", "0.0.0000")  # what the driver says when the card would not tell


def parse_pending(text: str) -> str:
    """Return the version that is written to the card but not running yet. Empty if there is none, or no answer."""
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
    return next(
        (
            stored
            for running, stored in pairs
            if stored != running and not {running, stored} & {*NO_VERSION}
        ),
        "",
    )
