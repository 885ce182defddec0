"""The simulated switch's menus, what each accepts, and their factory settings."""

import re
from typing import NamedTuple

Row = dict[str, str]

ETHERNET, BRIDGE, MEMBER = "interface/ethernet", "interface/bridge", "interface/bridge/port"
VLAN = "interface/bridge/vlan"
CHIP, SCHEDULER = "interface/ethernet/switch", "system/scheduler"
QOS_PORT, PROFILE, MAP = f"{CHIP}/qos/port", f"{CHIP}/qos/profile", f"{CHIP}/qos/map/ip"
QUEUE, PFC = f"{CHIP}/qos/tx-manager/queue", f"{CHIP}/qos/priority-flow-control"

COPPER = ("ether1", "ether2")
LANES = (
    *(f"qsfp56-{cage}-{lane}" for cage in (1, 2) for lane in range(1, 5)),
    *(f"qsfp56-dd-{cage}-{lane}" for cage in (1, 2) for lane in range(1, 9)),
)
PORTS = (*COPPER, *LANES, *(f"sfp56-{number}" for number in range(1, 9)))
SPEEDS = {
    "50G-baseCR": 50,
    "100G-baseCR2": 100,
    "100G-baseCR4": 100,
    "200G-baseCR4": 200,
    "400G-baseCR8": 400,
}
RATES = tuple(f"egress-rate-queue{queue}" for queue in range(8))
UNSETTABLE = ("path-cost", "internal-path-cost", *RATES)

FLAG, TEXT, CLASS = "true|false", "(?s).*", "[0-7]"
Rule = str | range  # a pattern, a range of numbers, or "@MENU" for the name of one of its rows


class Refusal(Exception):
    def __init__(self, detail: str, status: int = 400) -> None:
        super().__init__(detail)
        self.status = status


class Menu(NamedTuple):
    accepts: dict[str, Rule]
    defaults: Row | None = None  # of a new row; None if its rows are fixed
    unique: str = "name"


MENUS = {
    ETHERNET: Menu(
        {
            "name": ".+",
            "auto-negotiation": FLAG,
            "speed": "|".join(SPEEDS),
            "disabled": FLAG,
            "fec-mode": "auto|off|fec74|fec91",
            "l2mtu": range(1500, 9571),
            "mtu": range(68, 9571),
        }
    ),
    BRIDGE: Menu(
        {
            "name": ".+",
            "protocol-mode": "none|stp|rstp|mstp",
            "disabled": FLAG,
            "vlan-filtering": FLAG,
        },
        {"protocol-mode": "rstp", "disabled": "false", "vlan-filtering": "false"},
    ),
    MEMBER: Menu(
        {"interface": f"@{ETHERNET}", "bridge": f"@{BRIDGE}", "hw": FLAG, "disabled": FLAG}
        | {
            "pvid": range(1, 4095),
            "path-cost": range(1, 200_000_001),
            "internal-path-cost": range(1, 200_000_001),
        },
        {"hw": "true", "disabled": "false", "pvid": "1"},
        "interface",
    ),
    VLAN: Menu(
        {"bridge": f"@{BRIDGE}", "vlan-ids": range(1, 4095), "tagged": TEXT, "comment": TEXT},
        {"tagged": ""},
        "vlan-ids",
    ),
    CHIP: Menu({"qos-hw-offloading": FLAG}),
    QOS_PORT: Menu(
        {
            "trust-l3": "ignore|trust|keep",
            "pfc": f"@{PFC}",
            **dict.fromkeys(RATES, r"[0-9.]+[kMG]?(bps)?"),
        }
    ),
    PROFILE: Menu(
        {"name": ".+", "dscp": range(64), "traffic-class": CLASS},
        {"dscp": "0", "traffic-class": "1"},
    ),
    MAP: Menu(
        {"dscp": range(64), "profile": f"@{PROFILE}"},
        {"map": "default", "dynamic": "false"},
        "dscp",
    ),
    QUEUE: Menu(
        {
            "schedule": "strict-priority|high-priority-group|low-priority-group",
            "weight": range(256),
            "ecn": FLAG,
        }
    ),
    PFC: Menu(
        {"name": ".+", "traffic-class": CLASS, "rx": FLAG, "tx": FLAG},
        {"rx": "false", "tx": "false"},
    ),
    SCHEDULER: Menu(
        {"name": ".+", "interval": r"[0-9]+s", "on-event": TEXT, "policy": TEXT}, {"interval": "0s"}
    ),
}


def factory_state() -> dict[str, list[Row]]:
    """Return the factory settings: one bridge holds every port, and every port negotiates."""
    port = {
        "auto-negotiation": "true",
        "fec-mode": "auto",
        "l2mtu": "1584",
        "mtu": "1500",
        "disabled": "false",
    }
    qos = {"map": "default", "tx-manager": "default", "trust-l3": "ignore", "pfc": "disabled"}
    schedules = ["low-priority-group"] * 3 + ["high-priority-group"] * 3 + ["strict-priority"] * 2
    rows: dict[str, list[Row]] = {
        ETHERNET: [{"name": name, "default-name": name} | port for name in PORTS],
        BRIDGE: [{"name": "bridge"}],
        MEMBER: [{"interface": name, "bridge": "bridge"} for name in PORTS],
        CHIP: [{"name": "switch1", "type": "Marvell-98DX7335", "qos-hw-offloading": "true"}],
        QOS_PORT: [{"name": name} | qos for name in PORTS],
        PROFILE: [{"name": "default"}],
        QUEUE: [
            {
                "tx-manager": "default",
                "traffic-class": str(n),
                "schedule": schedule,
                "weight": str(n + 1),
                "ecn": "false",
            }
            for n, schedule in enumerate(schedules)
        ],
        PFC: [{"name": "disabled", "traffic-class": ""}],
    }
    return {
        path: [
            {".id": f"*{n:X}"} | (menu.defaults or {}) | row
            for n, row in enumerate(rows.get(path, ()), 1)
        ]
        for path, menu in MENUS.items()
    }


def bits_a_second(text: str) -> int:
    parts = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([kMG]?)(?:bps)?", text)
    if not parts:
        raise Refusal("invalid value for argument egress-rate")
    return int(float(parts[1]) * 1000 ** " kMG".index(parts[2] or " "))
