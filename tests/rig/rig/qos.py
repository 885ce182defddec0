"""The flow control that `dcb` and `ethtool -A` set. As on the card, a reboot forgets it."""

import os


def folder(netdev: str) -> str:
    return f"/run/gb10/qos/{netdev}"


def read(netdev: str, table: str) -> dict[str, str]:
    """The table is pfc, app or pause."""
    with open(f"{folder(netdev)}/{table}") as file:
        return dict(pair.split(":") for pair in file.read().split())


def store(netdev: str, table: str, values: dict[str, str]) -> None:
    with open(f"{folder(netdev)}/{table}", "w") as file:
        file.write(" ".join(map(":".join, values.items())))


def reset(netdev: str) -> None:
    os.makedirs(folder(netdev), exist_ok=True)
    store(netdev, "pfc", dict.fromkeys("01234567", "off"))
    store(netdev, "app", {})
    store(netdev, "pause", {"rx": "on", "tx": "on"})


def pausing_priority(netdev: str) -> str:
    """The priority of DSCP 0, if it pauses."""
    priority = read(netdev, "app").get("0", "0")
    return priority if read(netdev, "pfc")[priority] == "on" else ""
