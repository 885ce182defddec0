"""The MikroTik CRS812's fast ports, and the settings that a GB10 cluster needs on them.

The values are from Petronella's guide.
"""

TITLE = "MikroTik CRS812"

# Each 400G QSFP port has two breakout ports, or legs, named by their first lanes.
LEGS = ("qsfp56-dd-1-1", "qsfp56-dd-1-5", "qsfp56-dd-2-1", "qsfp56-dd-2-5")
PORTS = (*LEGS, "qsfp56-1-1", "qsfp56-2-1")
LINK_PORT = "qsfp56-2-1"

SPEED = "200G-baseCR4"
GBPS = 200
FEC = "fec91"
L2MTU = 9216
MTU = 9000
LAST_RESORT = 200_000_000  # the highest path cost of RSTP


def qsfp_port_of(port: str) -> str:
    return port.rpartition("-")[0]


def breakout_number(port: str) -> int:
    """Return 1 or 2 for a breakout port, and 0 for any other."""
    return LEGS.index(port) % 2 + 1 if port in LEGS else 0
