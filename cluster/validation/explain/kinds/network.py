"""Explains ping, nmcli and iptables."""

from cluster.network.plan import JUMBO_MTU
from cluster.text import counted, listed
from cluster.validation.explain import ports
from cluster.validation.explain.kind import Reading, kind
from cluster.validation.explain.paste import Section
from cluster.validation.explain.patterns import NUMBER

_TYPES = "ethernet|wifi-p2p|wifi|bridge|loopback|tun|bond|vlan|wireguard|dummy"
_DEVICE = (
    rf"^(\S+) ({_TYPES}) (connected|disconnected|unavailable|unmanaged|connecting)\b(?: \([^)]*\))?"
    r" ?(.*)$"
)
_PROFILE = rf"^(.{{1,100}}?) (?:[0-9a-f-]{{36}} )?({_TYPES}) (\S+)$"
_FIELD = (
    r"^(connection\.(?:id|interface-name|autoconnect)|ipv4\.(?:method|addresses)"
    r"|802-3-ethernet\.mtu): ?(.*)$"
)
# What a 200G interface's state means, and what a profile's IPv4 method does.
_UNADDRESSED = {
    "disconnected": "no active profile",
    "connecting": "is still connecting, likely waiting for DHCP",
}
_IDLE = {
    "unavailable": "has no link, as is normal without a cable",
    "unmanaged": "is not managed by NetworkManager",
}
_NOT_STATIC = {
    "auto": "asks for DHCP, which nothing there answers,",
    "link-local": "makes up a 169.254 address",
}
RETIRE = (
    "Switch such a profile off. Pick it by its interface,"
    " since the number in its name differs between nodes. Patchbay's network plan does that."
)


@kind(
    "ping",
    "ping",
    r"packets transmitted|icmp_seq=\d|^ping: .*[Mm]essage too long",
    once=(r"^PING ", r"packets transm"),
)
def ping(section: Section, reading: Reading) -> None:
    target = section.first(r"^(?:PING|---) (\S+) (?:\(|ping stat)")
    target = target or section.first(r"bytes from (\S+?):? ")
    received = section.number(r", (\d+) (?:packets )?received")
    times = [float(time) for time in section.every(rf" time=({NUMBER}) ms")]
    average = section.number(rf"min/avg/max\S* = {NUMBER}/({NUMBER})/")
    if average is None and times:
        average = round(sum(times) / len(times), 3)
    size = section.number(r" (\d+)\(\d+\) bytes of data")
    loss = section.number(rf" ({NUMBER})% packet loss")
    reading.values = {
        "target": target,
        "sent": section.number(r"^(\d+) packets tr"),
        "received": received,
        "loss_percent": loss,
        "avg_ms": average,
        "bytes": size,
    }
    subject = target or "The far end"
    if section.has("[Mm]essage too long|Frag needed"):
        summary = "The packet is larger than the MTU of this node or of the path."
        fix = f"Set MTU {JUMBO_MTU} on both ends and on every switch port between."
        reading.add("fail", "ping.jumbo", summary, fix)
    elif not (received or times):
        fix = "Check the cable, and that both ends have addresses in one subnet."
        if size and size > 1472:
            fix = (
                "If a small ping passes, the far end or a switch drops jumbo frames:"
                f" set MTU {JUMBO_MTU} there."
            )
        reading.add("fail", "ping", f"{subject} does not answer.", fix)
    elif loss:
        fix = "Reseat the cable, and look at `ethtool -S`."
        reading.add("warn", "ping", f"{loss:g}% of the pings were lost.", fix)
    else:
        answers = f"{subject} answers" + (f" in {average:g} ms on average" if average else "")
        summary = f"{answers}, and no loss is shown. A ping says nothing about bandwidth."
        reading.add("pass", "ping", summary)


def _note_management(reading: Reading, profile: str, device: str) -> None:
    summary = f"“{profile}” is the management connection ({device}): leave it alone."
    reading.add("info", "nmcli.management", summary)


@kind("nmcli-device", "nmcli device", _DEVICE, once=(r"^DEVICE TYPE",))
def nmcli_devices(section: Section, reading: Reading) -> None:
    rows = section.every(_DEVICE)
    reading.values["devices"] = [
        {"name": name, "state": state, "profile": profile.strip("-") or None}
        for name, _, state, profile in rows
    ]
    for name, medium, state, profile in rows:
        if not ports.on_fabric(name):
            if medium == "ethernet" and state == "connected":
                _note_management(reading, profile, name)
        elif state == "connected":
            summary = f"{name} is connected, by the profile “{profile}”."
            reading.add("pass", "nmcli.device", summary)
        elif state in _UNADDRESSED:
            problem = _UNADDRESSED[state]
            summary = f"{name} has a link but {problem}, so that half of the cable has no address."
            reading.add("warn", "address.missing", summary, ports.ADDRESS_IT)
        else:
            reading.add("info", "nmcli.device", f"{name} is {state}: it {_IDLE[state]}.")
    if not reading.results:
        reading.add("info", "nmcli.device", "No 200G interface is listed.")


@kind(
    "nmcli-connection",
    "nmcli connection",
    r"^NAME (?:UUID )?TYPE DEVICE|^Wired connection \d+ \S* ?ethernet ",
)
def nmcli_connections(section: Section, reading: Reading) -> None:
    rows = [(name, device.strip("-")) for name, _, device in section.every(_PROFILE)]
    stock = [name for name, device in rows if not device and name.startswith("Wired connection")]
    reading.values = {
        "profiles": [{"name": name, "device": device or None} for name, device in rows],
        "inactive_stock": stock,
    }
    for name, device in rows:
        if device.startswith("en") and ports.on_fabric(device):
            reading.add("pass", "nmcli.profile", f"{device} uses the profile “{name}”.")
        elif device.startswith("en"):
            _note_management(reading, name, device)
    if stock:
        summary = (
            f"{counted(len(stock), 'stock profile')} not in use: {listed(stock)}."
            " They may ask for DHCP on the 200G network."
        )
        reading.add("info", "nmcli.stock", summary, RETIRE)
    if rows and not reading.results:
        reading.add("info", "nmcli.profile", "No wired profile is active.")


@kind(
    "nmcli-profile",
    "a NetworkManager profile",
    _FIELD,
    once=(r"^connection\.id", r"^connection\.interf", r"^ipv4\.met"),
)
def nmcli_profile(section: Section, reading: Reading) -> None:
    fields = {key: value.strip("-") for key, value in section.every(_FIELD)}
    name = fields.get("connection.interface-name")
    method = fields.get("ipv4.method")
    profile = fields.get("connection.id")
    reading.values = {"interface": name or None, "method": method, "name": profile}
    starts_itself = fields.get("connection.autoconnect") != "no"
    if name == "" and profile and profile.startswith("netplan-"):
        summary = "This profile is bound to no interface, so after a reboot it may take any."
        fix = (
            "In its file in /etc/netplan, name its interface under `match`."
            " It takes effect at the next boot."
        )
        reading.add("warn", "nmcli.unbound", summary, fix)
    elif ports.on_fabric(name) and method in _NOT_STATIC and starts_itself:
        summary = f"This profile {_NOT_STATIC[method]} on the 200G interface {name}."
        reading.add("warn", "address.static", summary, RETIRE)
    else:
        summary = (
            f"A profile for {name or 'an interface that is not shown'};"
            f" its IPv4 method is {method or 'not shown'}."
        )
        reading.add("info", "nmcli.profile", summary)


@kind(
    "iptables",
    "iptables",
    r"^(?:-P |:|Chain )(?:INPUT|FORWARD) (?:\(policy )?(?:ACCEPT|DROP)",
    once=(r"^-P (\w+)",),
)
def iptables(section: Section, reading: Reading) -> None:
    policies = dict(
        section.every(r"^(?:-P |:|Chain )(INPUT|FORWARD|OUTPUT) (?:\(policy )?(ACCEPT|DROP)")
    )
    own = [rule for rule in section.every(r"^-A DOCKER-USER (.*)") if rule != "-j RETURN"]
    reading.values = {"policies": policies, "docker_user_rules": own}
    if policies.get("INPUT") == "DROP":
        summary = (
            "Incoming traffic is dropped unless a rule allows it,"
            " and a model's processes connect on ports chosen at random."
        )
        fix = (
            "Allow all traffic from the 200G network's subnets, the node's own addresses included."
        )
        reading.add("warn", "firewall.input", summary, fix)
    elif "INPUT" in policies:
        reading.add("pass", "firewall.input", "Incoming traffic is accepted by default.")
    if policies.get("FORWARD") == "DROP" and not any("ACCEPT" in rule for rule in own):
        summary = (
            "The FORWARD policy is DROP, as Docker sets it."
            " That matters only on a ring of four or more."
        )
        fix = "There, accept traffic between the 200G interfaces in DOCKER-USER, both ways."
        reading.add("info", "firewall.forward", summary, fix)
    elif "FORWARD" in policies:
        summary = "Forwarding is allowed, by policy or in DOCKER-USER."
        reading.add("pass", "firewall.forward", summary)
