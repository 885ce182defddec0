"""Loads and activates NetworkManager's profiles for some interfaces, and leaves the others' alone."""

import csv
from collections.abc import Collection
from typing import NamedTuple, TypedDict

from .host import Host, Ran

IN_MEMORY = "/run/NetworkManager/system-connections/"
FROM_NETPLAN = f"{IN_MEMORY}netplan-"


class Profile(NamedTuple):
    uuid: str
    device: str  # empty while it is not active
    path: str
    name: str


class Active(TypedDict, total=False):
    """The profile that an interface had, as a snapshot keeps it."""

    uuid: str  # its name will not do: NetworkManager numbers "Wired connection N" anew at each boot
    text: str  # only of a profile that is in memory, which a reboot loses


def listed(host: Host) -> list[Profile]:
    lines = host.run(
        ["nmcli", "-t", "-f", "UUID,DEVICE,FILENAME,NAME", "connection", "show"]
    ).out.splitlines()
    rows = csv.reader(lines, delimiter=":", escapechar="\\", quoting=csv.QUOTE_NONE)
    return [Profile(*row) for row in rows if len(row) == len(Profile._fields)]


def kept(host: Host, profile: Profile) -> Active:
    in_memory = profile.path.startswith(IN_MEMORY) and not profile.path.startswith(FROM_NETPLAN)
    return Active(uuid=profile.uuid, text=host.read(profile.path) or "" if in_memory else "")


def load(
    host: Host, changing: Collection[str], written: Collection[str], wanted: list[Active]
) -> Ran:
    """Reads netplan's profiles and the written files again, except those that another interface is using.

    A full reload would also apply what the owner has edited or deleted in management's profile, and not yet applied.
    """
    known = listed(host)
    paths = {profile.path for profile in known if profile.path.startswith(FROM_NETPLAN)}
    paths |= {
        *host.glob(f"{FROM_NETPLAN}*"),
        *(path for path in written if "/system-connections/" in path),
    }
    for active in wanted:
        if active.get("text") and all(profile.uuid != active["uuid"] for profile in known):
            path = f"{IN_MEMORY}{active['uuid']}.nmconnection"
            host.write(path, active["text"])
            paths.add(path)
    paths -= {
        profile.path for profile in known if profile.device and profile.device not in changing
    }
    paths = {path for path in paths if not path.endswith("~")}
    return host.run(["nmcli", "connection", "load", *sorted(paths)]) if paths else Ran(0)


def activate(
    host: Host, interface: str, changing: Collection[str], name: str, uuid: str, wait: int
) -> Ran:
    """Brings up the profile with that UUID, or else that name. It is never taken from an uplink."""
    fitting = [
        profile
        for profile in listed(host)
        if (profile.uuid == uuid if uuid else profile.name == name)
    ]
    if not fitting:
        return Ran(1, err=f"NetworkManager has no profile “{name}”")
    if any(profile.device and profile.device not in changing for profile in fitting):
        return Ran(1, err=f"the profile “{name}” is in use on another interface")
    return host.run(
        [
            "nmcli",
            "--wait",
            str(wait),
            "connection",
            "up",
            "uuid",
            fitting[0].uuid,
            "ifname",
            interface,
        ]
    )
