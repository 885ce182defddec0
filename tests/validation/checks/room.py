"""A made-up healthy fabric, as its nodes would report it. A test spoils one thing, and judges."""

import json
from dataclasses import dataclass, field
from ipaddress import IPv6Address, ip_interface

import yaml

from cluster.network.probing import bandwidth_plan, probes
from cluster.network.wiring import Cable, End, Wiring
from cluster.nodes.facts.node import NodeFacts
from cluster.nodes.facts.raw import Output, Raw
from cluster.validation.checks import host
from cluster.validation.checks.evidence import Evidence
from cluster.validation.checks.judge import checks_of, judge
from cluster.validation.checks.measurements import Flow

A0, B0, A1, B1 = "enp1s0f0np0", "enP2p1s0f0np0", "enp1s0f1np1", "enP2p1s0f1np1"
PCI = {A0: "0000:01:00.0", B0: "0002:01:00.0", A1: "0000:01:00.1", B1: "0002:01:00.1"}
PORTS = ((A0, B0), (A1, B1))
NETPLAN = "/etc/netplan/40-cx7.yaml"
BOOT = "/proc/sys/kernel/random/boot_id"
HOST_CHECKS = {check.name for theme in host.THEMES for check in checks_of(theme)}


def fec(configured="Auto", active="RS"):
    return Output(
        0, f"Supported/Configured FEC encodings: {configured}\nActive FEC encoding: {active}\n"
    )


def label(part):
    return Output(
        0,
        f"\tIdentifier : 0x11 (QSFP28)\n\tTransceiver type : 40G Base-CR4\n\tVendor PN : {part}\n",
    )


@dataclass
class Nic:
    addresses: list = field(default_factory=list)
    carrier: bool = False
    mtu: int = 9000
    leases: list = field(default_factory=list)  # more addresses, which expire
    gid_index: int = 3
    sysfs: dict = field(default_factory=dict)  # under /sys/class/net/NAME
    rdma: dict = field(default_factory=dict)  # under its RDMA device's ports/1


class Unit:
    def __init__(self, name, number):
        self.name, self.uplink = name, f"10.0.0.{number}/24"
        self.nics = {nic: Nic() for nic in PCI}
        self.saved, self.files, self.links, self.commands, self.routes = (
            {},
            {BOOT: "first"},
            {},
            {},
            [],
        )
        self.root_refused, self.renderer = "", "networkd"
        self.plugged = True  # its RJ45
        self.gateway, self.ssh, self.others = (
            "10.0.0.254",
            "",
            {},
        )  # `others` are more interfaces, by name

    def count(self, name, value, nics=PORTS[0]):
        for nic in nics:
            (self.nics[nic].rdma if "counters/" in name else self.nics[nic].sysfs)[name] = value

    def address(self, nic, *addresses):
        self.nics[nic].addresses = list(addresses)
        self.saved[nic] = {"addresses": list(addresses), "mtu": 9000}

    def facts(self):
        files, links = {NETPLAN: yaml.safe_dump({"network": {"ethernets": self.saved}})}, {}
        rows, routes = (
            [],
            [{"dst": "default", "gateway": self.gateway, "dev": "enP7s7", "metric": 100}],
        )
        for name, nic in (
            {"enP7s7": Nic([self.uplink], self.plugged, 1500)} | self.others | self.nics
        ).items():
            held = [ip_interface(text) for text in nic.addresses]
            info = [
                {"family": "inet", "local": str(a.ip), "prefixlen": a.network.prefixlen}
                for a in held
            ]
            for lease in map(ip_interface, nic.leases):
                family = "inet" if lease.version == 4 else "inet6"
                place = {
                    "local": str(lease.ip),
                    "prefixlen": lease.network.prefixlen,
                    "scope": "global",
                }
                info.insert(0, {"family": family, "dynamic": True} | place)
                routes += [{"dst": str(lease.network), "dev": name, "metric": 101}] * (
                    lease.version == 4
                )
            rows.append(
                {
                    "ifname": name,
                    "mtu": nic.mtu,
                    "flags": ["UP", "LOWER_UP" * nic.carrier],
                    "addr_info": info,
                }
            )
            routes += [{"dst": str(address.network), "dev": name} for address in held]
            if name in PCI:
                files |= _sysfs(name, nic, held)
                folders = (f"/sys/class/net/{name}", f"/sys/class/infiniband/roce-{name}")
                links |= {f"{folder}/device": f"/sys/devices/{PCI[name]}" for folder in folders}
        commands = {
            "addresses": Output(0, json.dumps(rows)),
            "routes": Output(0, json.dumps(routes + self.routes)),
            "managers": Output(0, "inactive" if self.renderer == "networkd" else "active"),
            **{f"ethtool --show-fec port {port}": fec() for port in (0, 1)},
            **{f"ethtool -m port {port}": label("NJAAKK-N911") for port in (0, 1)},
        }
        login = {"home": "/home/ada", "user": "ada", "uid": "1000", "ssh_connection": self.ssh}
        raw = Raw(
            files | self.files,
            links | self.links,
            commands | self.commands,
            login,
            self.root_refused,
        )
        return NodeFacts(self.name, raw)


def _sysfs(name, nic, held):
    net = {
        "device/vendor": "0x15b3",
        "speed": 200000 if nic.carrier else -1,
        "carrier_down_count": 1,
    }
    net |= {"device/current_link_width": 4, "device/current_link_speed": "32.0 GT/s PCIe"}
    rdma = {"state": "4: ACTIVE" if nic.carrier else "1: DOWN", "counters/symbol_error": 0}
    rdma["hw_counters/packet_seq_err"] = 0
    for index, address in enumerate(held, nic.gid_index):
        rdma |= {
            f"gids/{index}": IPv6Address(f"::ffff:{address.ip}").exploded,
            f"gid_attrs/types/{index}": "RoCE v2",
        }
    files = {f"/sys/class/net/{name}/{key}": value for key, value in (net | nic.sysfs).items()}
    files |= {
        f"/sys/class/infiniband/roce-{name}/ports/1/{key}": value
        for key, value in (rdma | nic.rdma).items()
    }
    return {path: f"{value}\n" for path, value in files.items() if value is not None}


class Room:
    """Its units are a, b, c and so on.

    Segment k has 192.168.(2k) and .(2k+1), and unit n is host n in both.
    """

    def __init__(self, layout="pair", size=2):
        names = "abcdefgh"[:size]
        self.units = {name: Unit(name, number) for number, name in enumerate(names, 1)}
        vars(self).update(self.units)
        cables = {
            "pair": [Cable(End("a", 0), End("b", 0))],
            "ring": [
                Cable(End(name, 0), End(names[(at + 1) % size], 1)) for at, name in enumerate(names)
            ],
            "switch": [Cable(End(name, 0), switch="switch") for name in names],
        }[layout]
        self.wiring, self.seen = (
            Wiring(tuple(names), tuple(cables)),
            Wiring(tuple(names), tuple(cables)),
        )
        for k, segment in enumerate(self.wiring.segments):
            for end in segment.ends:
                for half, nic in enumerate(PORTS[end.port]):
                    self.units[end.node].nics[nic].carrier = True
                    self.units[end.node].address(
                        nic, f"192.168.{2 * k + half}.{names.index(end.node) + 1}/24"
                    )
        self.ping_lost = self.jumbo_lost = self.dial_lost = self.relay_lost = lambda probe: False

    def facts(self):
        facts = {name: unit.facts() for name, unit in self.units.items()}
        wanted = probes.Probes.among(self.wiring, facts)
        for path in wanted.paths:
            lost = self.ping_lost(path)
            commands = facts[path.near.node].raw.commands
            commands[path.name(True)] = Output(int(lost or self.jumbo_lost(path)))
            if not commands[path.name(True)].ok:
                commands[path.name(False)] = Output(int(lost))
        for dial in wanted.dials:
            facts[dial.near].raw.commands[dial.name] = Output(
                int(self.dial_lost(dial)), err="timed out"
            )
        for relay in wanted.relays:
            facts[relay.near].raw.commands[relay.name] = Output(int(self.relay_lost(relay)))
        return facts

    def flows(self, slow=lambda ends: False, halves=(98, 98), alone=(), **more):
        """`slow` picks, by their ends such as "a:0", the tests that read as given.

        The others are healthy.
        """

        def flow(source, target):
            if not slow({source.key, target.key}):
                return Flow(source, target, 196, {"A": 98, "B": 98}, latency_us=1.5)
            sides = {
                "halves": dict(zip("AB", halves, strict=True)),
                "alone": dict(zip("AB", alone, strict=False)),
            }
            return Flow(source, target, sum(halves), **sides, **more)

        return tuple(flow(*pair) for pair in bandwidth_plan.circle_of_tests(self.wiring, {}))

    def results(self, **more):
        evidence = Evidence(self.facts(), self.wiring, self.seen, **more)
        return [result for result in judge(evidence) if result.check not in HOST_CHECKS]

    def of(self, check, **more):
        return [result for result in self.results(**more) if result.check == check]

    def statuses(self, check, **more):
        return [result.status for result in self.of(check, **more)]

    def causes(self, **more):
        return [
            result for result in self.results(**more) if result.is_problem and not result.caused_by
        ]

    def cause(self, check, status, nodes, **more):
        """The one finding that stands alone, which must be this one."""
        causes = self.causes(**more)
        assert [(c.check, c.status, "".join(c.nodes)) for c in causes] == [
            (check, status, nodes)
        ], causes
        assert status == "unknown" or causes[0].fix
        return causes[0]
