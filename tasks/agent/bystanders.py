"""Protects the management port and other uplinks while the 200G network is reconfigured."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from . import live
from .host import Host

GENERATED = "/run/systemd/network/"
SAVED = "/run/patchbay-kept-"


@contextmanager
def keeping_files(host: Host, changing: Collection[str]) -> Iterator[None]:
    """Give the other interfaces their old generated files back after the block.

    netplan writes every file anew, and networkd restarts each interface whose file has a new inode.
    This also keeps out any edit that their owner has not applied yet.
    """
    states = (
        host.read(f"/run/systemd/netif/links/{row.get('ifindex')}") or ""
        for name, row in live.interfaces(host).items()
        if name not in changing
    )
    in_use = {
        name
        for state in states
        for name in re.findall(rf"^NETWORK_FILE={GENERATED}(.+)$", state, re.MULTILINE)
    }
    kept = [
        name for name in in_use if not host.run(["ln", "-f", GENERATED + name, SAVED + name]).code
    ]
    try:
        yield
    finally:
        for name in kept:
            host.run(["ln", "-f", SAVED + name, GENERATED + name])
            host.remove(SAVED + name)


@contextmanager
def keeping_addresses(host: Host, changing: Collection[str]) -> Iterator[None]:
    """Put back the addresses and routes that other interfaces lose during the block.

    A renderer that restarts an uplink drops what was added by hand, and SSH may depend on that.
    """
    before = live.interfaces(host)
    routes = live.fixed_routes(host)
    try:
        yield
    finally:
        after = live.interfaces(host)
        routes_after = live.fixed_routes(host)
        for name in (before.keys() & after.keys()) - set(changing):
            had = set(live.fixed_addresses(before[name]))
            for address in had.difference(live.fixed_addresses(after[name])):
                host.run(["ip", "address", "add", address, "dev", name])
            for route in routes.get(name, ()):
                if route not in routes_after.get(name, ()):
                    host.run(["ip", "route", "add", *route, "dev", name])
