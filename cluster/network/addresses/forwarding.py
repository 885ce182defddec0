"""Writes the service that lets a node forward between its ports despite Docker's firewall."""

from collections.abc import Mapping
from itertools import permutations

from cluster.network.addresses.netplan import HEADER
from cluster.network.wiring import Half
from cluster.nodes.facts.network.firewall import FORWARD_UNIT, USER_CHAIN

UNIT = FORWARD_UNIT.rpartition("/")[2]
IPTABLES = "/usr/sbin/iptables"

InterfacePair = tuple[str, str]  # the incoming and the outgoing interface


def forwarded_pairs(names: Mapping[Half, str]) -> list[InterfacePair]:
    """Return both directions between a node's two A halves, and between its two B halves."""
    return [(names[a], names[b]) for a, b in permutations(sorted(names), 2) if a.side == b.side]


def render_unit(wanted: list[InterfacePair]) -> str:
    """Return the service's file. Docker keeps an existing chain, so either may start first."""
    rules = [f"{USER_CHAIN} -i {inward} -o {outward} -j ACCEPT" for inward, outward in wanted]
    lines = [
        "[Unit]",
        "Description=Let fabric traffic pass through this node",
        f"ConditionFileIsExecutable={IPTABLES}",
        "After=nftables.service netfilter-persistent.service ufw.service firewalld.service",
        "",
        "[Service]",
        "Type=oneshot",
        "RemainAfterExit=yes",
        f"ExecStart=-{IPTABLES} -w -N {USER_CHAIN}",
        *(f"ExecStart={IPTABLES} -w -I {rule}" for rule in rules),
        *(f"ExecStop=-{IPTABLES} -w -D {rule}" for rule in rules),
        f"ExecStop=-{IPTABLES} -w -X {USER_CHAIN}",  # refused while Docker or the owner uses it
        "",
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return HEADER + "".join(f"{line}\n" for line in lines)
