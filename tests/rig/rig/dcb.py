#!/usr/bin/python3 -S
"""A stand-in for iproute2's dcb on the ConnectX-7. As on the card, a reboot forgets what it sets."""

import os
import sys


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


def show(netdev: str, table: str) -> None:
    pairs = "".join(
        f"{key}:{value} "
        for key, value in sorted(read(netdev, table).items(), key=lambda p: int(p[0]))
    )
    if table == "pfc":
        print(f"pfc-cap 8 macsec-bypass off delay 7 \nprio-pfc {pairs}")
    elif pairs:
        print(f"dscp-prio {pairs}")


def change(netdev: str, table: str, verb: str, pairs: dict[str, str]) -> None:
    values = read(netdev, table)
    if os.geteuid() != 0:
        sys.exit("Attribute write: Operation not permitted")
    if verb != "del":
        store(netdev, table, values | pairs)
    elif pairs.items() <= values.items():
        store(netdev, table, {key: value for key, value in values.items() if key not in pairs})
    else:
        sys.exit("Attribute write: No such file or directory")
    if "on" in pairs.values():
        store(netdev, "pause", {"rx": "off", "tx": "off"})


def main(args: list[str]) -> None:
    match [arg for arg in args if arg != "-N"]:
        case [_, _, "dev", netdev, *_] if not os.path.isdir(folder(netdev)):
            os.execv("/usr/sbin/dcb", ["dcb", *args])
        case ["pfc" | "app" as table, "show", "dev", netdev]:
            show(netdev, table)
        case ["pfc" as table, "set" as verb, "dev", netdev, "prio-pfc", *pairs] | [
            "app" as table,
            "add" | "del" as verb,
            "dev",
            netdev,
            "dscp-prio",
            *pairs,
        ]:
            change(netdev, table, verb, dict(pair.split(":") for pair in pairs))
        case _:
            sys.exit("dcb: only `pfc show|set` and `app show|add|del` with dscp-prio are simulated")


if __name__ == "__main__":
    main(sys.argv[1:])
