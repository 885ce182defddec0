"""The addresses at which a model is called: from its own node, and from elsewhere."""

from contextlib import suppress
from ipaddress import ip_address

from cluster.nodes.facts.node import NodeFacts

_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def public_address(facts: NodeFacts, enrolled_as: str, ipv6: bool) -> str:
    """Return the node's address for the endpoint.

    Loopback, or a short name that may be only an SSH alias, would mean nothing on the user's
    machine.
    """
    with suppress(ValueError):
        address = ip_address(enrolled_as)
        if not address.is_loopback and (address.version == 4 or ipv6):
            return enrolled_as
    if facts.ssh_address and not facts.ssh_address.is_loopback:
        return str(facts.ssh_address)
    return str(facts.management.routable[0].ip) if facts.management else enrolled_as


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def local_url_of(host: str, port: int) -> str:
    """Return where a node reaches its own server, which listens on this host."""
    return url_of(_LOOPBACK_FOR.get(host, host), port)
