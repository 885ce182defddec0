"""Reads a cluster file from sparkrun's `~/.config/sparkrun/clusters/`."""

from cluster.nodes import host_lists
from cluster.planner.design import Design, Unit
from cluster.planner.formats.own import MAX_DESCRIPTION
from cluster.planner.formats.place import Place
from cluster.planner.formats.units import named
from cluster.results import Result
from cluster.text import listed

TAKEN = ("name", "description", "hosts", "user")


def read(file: Place) -> tuple[Design, list[Result]]:
    """Return the design, without cables: the file's `topology` names no ports and no order."""
    listing = file["hosts"]
    user = file["user"].read(host_lists.read_user, "")
    places = [listing] if isinstance(listing.value, str) else listing.items(host_lists.MAX_NODES)
    hosts = [
        (place, host) for place in places for host in place.read(host_lists.parse_hosts, most=4096)
    ]
    if len(hosts) > host_lists.MAX_NODES:
        raise listing.fault(
            f"there are {len(hosts)} hosts, and the limit is {host_lists.MAX_NODES}"
        )
    units = named(
        ((at, Unit("", host.address, host.port or 22, host.user or user)) for at, host in hosts),
        listing,
    )
    design = Design(
        units, name=file["name"].text(), description=file["description"].text(MAX_DESCRIPTION)
    )
    left = [
        place.label
        for key, place in file.entries().items()
        if key not in TAKEN and not place.is_empty
    ]
    summary = f"Patchbay has no use for {listed(left[:10])}. It finds the cables by itself."
    return design, [Result("import.unused", "info", (), ascii(summary)[1:-1])] if left else []
