"""What an owner might do to the demo's units and switches behind Patchbay's back."""

import yaml

from tasks.demo.hardware import FUNCTIONS
from tasks.demo.routeros.rest import new_certificate
from tasks.demo.state.install import new_host_key

HAND_MADE = "/etc/netplan/40-cx7.yaml"


def address_by_hand(lab, mtu=9000):
    """Give every cabled unit a healthy netplan file, as a careful owner would."""
    segments = {}
    for cable in lab.cables:
        segments.setdefault(cable.switch or cable.serial, []).extend(cable.ends)
    stanzas = {}
    for number, ends in enumerate(segments.values()):
        for host, end in enumerate(ends, 1):
            name, _, port = end.rpartition(":")
            for half, function in enumerate(f for f in FUNCTIONS if f.port == int(port)):
                address = f"192.168.{100 + 2 * number + half}.{host}/24"
                stanza = {"addresses": [address], "dhcp4": False, "link-local": [], "mtu": mtu}
                stanzas.setdefault(name, {})[function.netdev] = stanza
    for name, ethernets in stanzas.items():
        document = {"network": {"version": 2, "ethernets": ethernets}}
        lab[name].write(HAND_MADE, yaml.safe_dump(document))
        lab[name].run("netplan", "apply")


def change_host_key(unit):
    with unit.lab.lock:
        new_host_key(unit.disk)
        unit.save()
        unit.server.drop_connections()


def change_certificate(device):
    with device.lab.lock:
        device.pem = new_certificate(device.name)
        device.server.load_certificate()
