"""Lets a node pass traffic from one of its ports to the other, which Docker's firewall would drop."""

from collections.abc import Mapping

from cluster.network.addresses.netplan import HEADER
from cluster.network.wiring import Half
from cluster.nodes.facts.network.firewall import FORWARD_UNIT, USER_CHAIN

UNIT = FORWARD_UNIT.rpartition("/")[2]
IPTABLES = "/usr/sbin/iptables"

Passage = tuple[str, str]  # in by this interface, out by that


def passages(names: Mapping[Half, str]) -> list[Passage]:
    """Both ways between the like halves of a node's two ports."""
    halves = sorted(names)
    return [
        (names[a], names[b])
        for a in halves
        for b in halves
        if a.side == b.side and a.port != b.port
    ]


def render_unit(wanted: list[Passage]) -> str:
    """Docker keeps a chain of that name that it finds, so the rules hold whichever starts first."""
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
