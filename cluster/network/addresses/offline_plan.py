"""Makes the addresses and files for a planned wiring, without asking any node."""

from cluster.network.addresses import forwarding, netplan
from cluster.network.addresses.addressing import allocate
from cluster.network.addresses.routing import routed
from cluster.network.plan import Plan
from cluster.network.wiring import Half, Wiring
from cluster.nodes.facts.network.firewall import FORWARD_UNIT


def interface_name(half: Half) -> str:
    """Return the name that DGX OS gives the half."""
    return f"en{'P2' if half.side == 'B' else ''}p1s0f{half.port}np{half.port}"


def plan_for(wiring: Wiring) -> Plan:
    numbers = {name: number for number, name in enumerate(wiring.nodes, 1)}
    return routed(Plan(allocate(wiring, (), numbers, {}, {})), wiring)


def files_for(wiring: Wiring, plan: Plan, node: str) -> dict[str, str]:
    """Return the node's files by path. They name no renderer, so the node's own is used."""
    names = {half: interface_name(half) for half in plan.on(node) if half.end in wiring.ends}
    if not names:
        return {}
    stanzas = {
        name: netplan.stanza(name, name, "", plan.addresses[half], plan.mtu, plan.routes_by(half))
        for half, name in names.items()
    }
    settings = netplan.settings_for(plan, node)
    files = {
        netplan.PATH: netplan.render(stanzas),
        netplan.SYSCTL_PATH: netplan.render_sysctl(dict.fromkeys(names.values(), settings)),
    }
    if plan.forwards(node):
        files[FORWARD_UNIT] = forwarding.render_unit(forwarding.forwarded_pairs(names))
    return files
