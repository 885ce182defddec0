"""Loads and activates NetworkManager's profiles for some interfaces, and no others."""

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

    # The name will not do: NetworkManager numbers "Wired connection N" anew at each boot.
    uuid: str
    text: str  # only of a profile that is in memory, which a reboot loses


def listed(host: Host) -> list[Profile]:
    argv = ["nmcli", "-t", "-f", "UUID,DEVICE,FILENAME,NAME", "connection", "show"]
    lines = host.run(argv).out.splitlines()
    rows = csv.reader(lines, delimiter=":", escapechar="\\", quoting=csv.QUOTE_NONE)
    return [Profile(*row) for row in rows if len(row) == len(Profile._fields)]


def kept(host: Host, profile: Profile) -> Active:
    in_memory = profile.path.startswith(IN_MEMORY) and not profile.path.startswith(FROM_NETPLAN)
    text = host.read(profile.path) if in_memory else ""
    return Active(uuid=profile.uuid, text=text or "")


def load(
    host: Host, changing: Collection[str], written: Collection[str], wanted: list[Active]
) -> Ran:
    """Load netplan's profiles and the written files, except those that another interface uses.

    A full reload would also apply what the owner has edited or deleted in the management port's
    profile, and has not yet applied.
    """
    known = listed(host)
    paths = {profile.path for profile in known if profile.path.startswith(FROM_NETPLAN)}
    paths.update(host.glob(f"{FROM_NETPLAN}*"))
    paths.update(path for path in written if "/system-connections/" in path)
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
    host: Host,
    known: list[Profile],
    interface: str,
    changing: Collection[str],
    name: str,
    uuid: str,
    wait: int,
) -> Ran:
    """Bring up the profile with that UUID, or else that name. Never take it from an uplink."""
    matching = [
        profile for profile in known if (profile.uuid == uuid if uuid else profile.name == name)
    ]
    if not matching:
        return Ran(1, err=f"NetworkManager has no profile “{name}”")
    if any(profile.device and profile.device not in changing for profile in matching):
        return Ran(1, err=f"the profile “{name}” is in use on another interface")
    which = ["uuid", matching[0].uuid, "ifname", interface]
    return host.run(["nmcli", "--wait", str(wait), "connection", "up", *which])
