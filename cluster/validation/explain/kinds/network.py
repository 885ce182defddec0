"""Explains ping, nmcli and iptables."""

from cluster.network.plan import JUMBO_MTU
from cluster.text import counted, listed
from cluster.validation.explain import ports
from cluster.validation.explain.kind import NUMBER, Reading, every, finding, first, kind, number
from cluster.validation.explain.paste import Section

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
def ping(section: Section) -> Reading:
    text = section.text
    target = first(r"^(?:PING|---) (\S+) (?:\(|ping stat)", text) or first(
        r"bytes from (\S+?):? ", text
    )
    sent = number(first(r"^(\d+) packets tr", text))
    received = number(first(r", (\d+) (?:packets )?received", text))
    times = [float(time) for time in every(rf" time=({NUMBER}) ms", text)]
    average = number(first(rf"min/avg/max\S* = {NUMBER}/({NUMBER})/", text))
    if average is None and times:
        average = round(sum(times) / len(times), 3)
    size = number(first(r" (\d+)\(\d+\) bytes of data", text))
    loss = number(first(rf" ({NUMBER})% packet loss", text))
    values = {
        "target": target,
        "sent": sent,
        "received": received,
        "loss_percent": loss,
        "avg_ms": average,
        "bytes": size,
    }
    subject = target or "The far end"
    if first(r"([Mm]essage too long|Frag needed)", text):
        summary = "The packet is larger than the MTU of this node or of the path."
        result = finding(
            "fail",
            "ping.jumbo",
            summary,
            f"Set MTU {JUMBO_MTU} on both ends and on every switch port between.",
        )
    elif not (received or times):
        fix = "Check the cable, and that both ends have addresses in one subnet."
        if size and size > 1472:
            fix = (
                "If a small ping passes, the far end or a switch drops jumbo frames:"
                f" set MTU {JUMBO_MTU} there."
            )
        result = finding("fail", "ping", f"{subject} does not answer.", fix)
    elif loss:
        result = finding(
            "warn",
            "ping",
            f"{loss:g}% of the pings were lost.",
            "Reseat the cable, and look at `ethtool -S`.",
        )
    else:
        summary = f"{subject} answers" + (f" in {average:g} ms on average" if average else "")
        result = finding(
            "pass", "ping", f"{summary}, and no loss is shown. A ping says nothing about bandwidth."
        )
    return Reading(values, [result])


@kind("nmcli-device", "nmcli device", _DEVICE, once=(r"^DEVICE TYPE",))
def nmcli_devices(section: Section) -> Reading:
    rows = every(_DEVICE, section.text)
    devices = [
        {"name": n, "state": state, "profile": profile.strip("-") or None}
        for n, _, state, profile in rows
    ]
    results = []
    for name, medium, state, profile in rows:
        if not ports.on_fabric(name):
            if medium == "ethernet" and state == "connected":
                results.append(
                    finding(
                        "info",
                        "nmcli.management",
                        f"“{profile}” is the management connection ({name}): leave it alone.",
                    )
                )
        elif state == "connected":
            results.append(
                finding("pass", "nmcli.device", f"{name} is connected, by the profile “{profile}”.")
            )
        elif state in ("disconnected", "connecting"):
            problem = (
                "no active profile"
                if state == "disconnected"
                else "is still connecting, likely waiting for DHCP"
            )
            summary = f"{name} has a link but {problem}, so that half of the cable has no address."
            results.append(finding("warn", "address.missing", summary, ports.ADDRESS_IT))
        else:
            meaning = (
                "has no link, as is normal without a cable"
                if state == "unavailable"
                else "is not managed by NetworkManager"
            )
            results.append(finding("info", "nmcli.device", f"{name} is {state}: it {meaning}."))
    return Reading(
        {"devices": devices},
        results or [finding("info", "nmcli.device", "No 200G interface is listed.")],
    )


@kind(
    "nmcli-connection",
    "nmcli connection",
    r"^NAME (?:UUID )?TYPE DEVICE|^Wired connection \d+ \S* ?ethernet ",
)
def nmcli_connections(section: Section) -> Reading | None:
    rows = [(name, device.strip("-")) for name, _, device in every(_PROFILE, section.text)]
    results = [
        (
            finding("pass", "nmcli.profile", f"{device} uses the profile “{name}”.")
            if ports.on_fabric(device)
            else finding(
                "info",
                "nmcli.management",
                f"“{name}” is the management connection ({device}): leave it alone.",
            )
        )
        for name, device in rows
        if device.startswith("en")
    ]
    stock = [name for name, device in rows if not device and name.startswith("Wired connection")]
    if stock:
        summary = (
            f"{counted(len(stock), 'stock profile')} not in use: {listed(stock)}."
            " They may ask for DHCP on the 200G network."
        )
        results.append(finding("info", "nmcli.stock", summary, RETIRE))
    values = {
        "profiles": [{"name": name, "device": device or None} for name, device in rows],
        "inactive_stock": stock,
    }
    return (
        Reading(
            values, results or [finding("info", "nmcli.profile", "No wired profile is active.")]
        )
        if rows
        else None
    )


@kind(
    "nmcli-profile",
    "a NetworkManager profile",
    _FIELD,
    once=(r"^connection\.id", r"^connection\.interf", r"^ipv4\.met"),
)
def nmcli_profile(section: Section) -> Reading:
    fields = {key: value.strip("-") for key, value in every(_FIELD, section.text)}
    name = fields.get("connection.interface-name")
    method = fields.get("ipv4.method")
    if name == "" and fields.get("connection.id", "").startswith("netplan-"):
        summary = "This profile is bound to no interface, so after a reboot it may take any."
        fix = (
            "In its file in /etc/netplan, name its interface under `match`."
            " It takes effect at the next boot."
        )
        result = finding("warn", "nmcli.unbound", summary, fix)
    elif (
        ports.on_fabric(name)
        and method in ("auto", "link-local")
        and fields.get("connection.autoconnect") != "no"
    ):
        does = (
            "asks for DHCP, which nothing there answers,"
            if method == "auto"
            else "makes up a 169.254 address"
        )
        result = finding(
            "warn", "address.static", f"This profile {does} on the 200G interface {name}.", RETIRE
        )
    else:
        summary = (
            f"A profile for {name or 'an interface that is not shown'};"
            f" its IPv4 method is {method or 'not shown'}."
        )
        result = finding("info", "nmcli.profile", summary)
    return Reading(
        {"interface": name or None, "method": method, "name": fields.get("connection.id")}, [result]
    )


@kind(
    "iptables",
    "iptables",
    r"^(?:-P |:|Chain )(?:INPUT|FORWARD) (?:\(policy )?(?:ACCEPT|DROP)",
    once=(r"^-P (\w+)",),
)
def iptables(section: Section) -> Reading:
    policies = dict(
        every(r"^(?:-P |:|Chain )(INPUT|FORWARD|OUTPUT) (?:\(policy )?(ACCEPT|DROP)", section.text)
    )
    own = [rule for rule in every(r"^-A DOCKER-USER (.*)", section.text) if rule != "-j RETURN"]
    results = []
    if policies.get("INPUT") == "DROP":
        summary = (
            "Incoming traffic is dropped unless a rule allows it,"
            " and a model's processes connect on ports chosen at random."
        )
        fix = (
            "Allow all traffic from the 200G network's subnets, the node's own addresses included."
        )
        results.append(finding("warn", "firewall.input", summary, fix))
    elif "INPUT" in policies:
        results.append(
            finding("pass", "firewall.input", "Incoming traffic is accepted by default.")
        )
    if policies.get("FORWARD") == "DROP" and not any("ACCEPT" in rule for rule in own):
        summary = (
            "The FORWARD policy is DROP, as Docker sets it."
            " That matters only on a ring of four or more."
        )
        fix = "There, accept traffic between the 200G interfaces in DOCKER-USER, both ways."
        results.append(finding("info", "firewall.forward", summary, fix))
    elif "FORWARD" in policies:
        results.append(
            finding(
                "pass", "firewall.forward", "Forwarding is allowed, by policy or in DOCKER-USER."
            )
        )
    return Reading({"policies": policies, "docker_user_rules": own}, results)
