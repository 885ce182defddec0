"""Shields management and the other uplinks while the fabric's configuration is reloaded."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from . import live
from .host import Host

GENERATED = "/run/systemd/network/"
ASIDE = "/run/patchbay-kept-"


@contextmanager
def keeping_files(host: Host, changing: Collection[str]) -> Iterator[None]:
    """netplan writes every file anew, and networkd restarts each interface whose file has a new inode.

    So the others get their old files back. That also keeps out any edit that their owner has not applied yet.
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
        name for name in in_use if not host.run(["ln", "-f", GENERATED + name, ASIDE + name]).code
    ]
    try:
        yield
    finally:
        for name in kept:
            host.run(["ln", "-f", ASIDE + name, GENERATED + name])
            host.remove(ASIDE + name)


@contextmanager
def keeping_addresses(host: Host, changing: Collection[str]) -> Iterator[None]:
    """Should a renderer restart an uplink all the same, it drops what was added by hand. SSH may depend on that."""
    before, routes = live.interfaces(host), live.fixed_routes(host)
    try:
        yield
    finally:
        after, routes_after = live.interfaces(host), live.fixed_routes(host)
        for name in (before.keys() & after.keys()) - set(changing):
            for address in set(live.fixed_addresses(before[name])) - set(
                live.fixed_addresses(after[name])
            ):
                host.run(["ip", "address", "add", address, "dev", name])
            for route in routes.get(name, ()):
                if route not in routes_after.get(name, ()):
                    host.run(["ip", "route", "add", *route, "dev", name])
