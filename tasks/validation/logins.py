"""Has the nodes log in to each other, wherever their keys say that they can."""

from cluster.network.probing import probes
from cluster.network.wiring import Wiring
from cluster.nodes.facts.raw import Raw
from cluster.nodes.facts.ssh import ssh_keys
from tasks.nodes.fact_collector import FactCollector
from tasks.remote.node import Remote

# It asks nothing, changes no file and leaves no connection behind.
OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=5",
    "StrictHostKeyChecking=yes",
    "UpdateHostKeys=no",
    "ControlPath=none",
)


def try_all(present: FactCollector, wiring: Wiring) -> None:
    facts, names = present.facts, list(present.facts)
    # The first way that has just carried TCP: over the fabric if there is a link, or else over management.
    open_ways = (
        d
        for d in probes.Probes.among(wiring, facts).dials
        if facts[d.near].raw.stdout(d.name) is not None
    )
    addresses = {(dial.near, dial.far): dial.target for dial in reversed(list(open_ways))}

    def log_in(remote: Remote) -> Raw:
        """One at a time, each node starting at its next, since sshd refuses many logins at once."""
        place, outputs = names.index(remote.name), {}
        for peer in names[place + 1 :] + names[:place]:
            login = facts[peer].raw.login
            if (remote.name, peer) in addresses and ssh_keys.admits(
                facts[peer].raw, facts[remote.name].raw
            ):
                port = login["ssh_connection"].rpartition(" ")[2] or "22"
                options = [word for option in OPTIONS for word in ("-o", option)]
                argv = [
                    "ssh",
                    "-n",
                    *options,
                    "-p",
                    port,
                    "-l",
                    login["user"],
                    str(addresses[remote.name, peer]),
                    "true",
                ]
                outputs[ssh_keys.login_name(peer)] = remote.run(argv, timeout=20)
        return Raw(commands=outputs)

    present.learn("Log in", log_in)
