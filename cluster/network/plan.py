"""`Plan`: the address of every 200G interface, the MTU, and any routes."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Any, Literal, NamedTuple

from cluster.network.wiring import Half
from cluster.results import Problem

Origin = Literal["automatic", "nvidia-ring", "adopted", "edited"]

JUMBO_MTU = 9000
MTU_RANGE = range(1500, 9217)


class Route(NamedTuple):
    """A route out of this half, to a subnet that its node is not on."""

    half: Half
    to: IPv4Network
    via: IPv4Address

    def to_json(self) -> dict[str, Any]:
        return self.half.to_json() | {"to": str(self.to), "via": str(self.via)}


@dataclass(frozen=True)
class Plan:
    addresses: dict[Half, IPv4Interface]
    mtu: int = JUMBO_MTU
    origin: Origin = "automatic"
    routes: tuple[Route, ...] = ()

    def on(self, node: str) -> dict[Half, IPv4Interface]:
        return {
            half: address for half, address in sorted(self.addresses.items()) if half.node == node
        }

    def among(self, nodes: Collection[str]) -> "Plan":
        """Return the plan without other nodes' addresses, or routes from or through them."""
        addresses = {
            half: address for half, address in self.addresses.items() if half.node in nodes
        }
        ips = {address.ip for address in addresses.values()}
        routes = tuple(
            route for route in self.routes if route.half.node in nodes and route.via in ips
        )
        return replace(self, addresses=addresses, routes=routes)

    def routes_by(self, half: Half) -> list[Route]:
        return [route for route in self.routes if route.half == half]

    def forwards(self, node: str) -> bool:
        own = {address.ip for address in self.on(node).values()}
        return any(route.via in own for route in self.routes)

    def to_json(self) -> dict[str, Any]:
        rows = [
            half.to_json() | {"address": str(address)} for half, address in self.addresses.items()
        ]
        routes = {"routes": [route.to_json() for route in self.routes]} if self.routes else {}
        return {"origin": self.origin, "mtu": self.mtu, "addresses": rows, **routes}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Plan":
        """Parse a stored or typed plan. Raise a `Problem` that says what is wrong with it."""
        mtu = read_mtu(str(data.get("mtu", JUMBO_MTU)).strip())
        try:
            halves = {_half(row): str(row["address"]) for row in data["addresses"]}
            routes = [
                Route(_half(row), IPv4Network(row["to"]), IPv4Address(row["via"]))
                for row in data.get("routes") or ()
            ]
        except (LookupError, TypeError, ValueError):
            fix = (
                "Give `addresses` as a list, each with node, port, half and address."
                " Routes follow from them."
            )
            raise Problem("plan.valid", "That is not an address plan.", fix) from None
        addresses = {half: read_address(half, text) for half, text in halves.items()}
        return cls(addresses, mtu, data.get("origin", "edited"), tuple(routes))


def _half(row: dict[str, Any]) -> Half:
    return Half(str(row["node"]), int(row["port"]), str(row["half"]))


def read_mtu(text: str) -> int:
    if not (text.isdecimal() and len(text) < 6 and int(text) in MTU_RANGE):
        raise Problem("plan.mtu", f"“{text}” is not an MTU from 1500 to 9216.", f"Use {JUMBO_MTU}.")
    return int(text)


def read_address(half: Half, text: str) -> IPv4Interface:
    text = "".join(text.split())
    try:
        return IPv4Interface(text if "/" in text else f"{text}/24")
    except ValueError:
        summary = f"“{text}” for {half} is not an IPv4 address."
        raise Problem(
            "plan.address", summary, "Write it like 192.168.100.1/24.", [half.node]
        ) from None
