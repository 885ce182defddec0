"""Tests SSH logins between the nodes, wherever their keys should allow one."""

from concurrent.futures import Future
from functools import partial

from cluster.network.probing import probes
from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import Raw
from cluster.nodes.facts.ssh import ssh_keys
from tasks.jobs.run import Run
from tasks.nodes.silence import in_background
from tasks.remote.node import Remote
from tasks.validation.perftests import SIDE_WORK_AFTER_SECONDS

# It asks nothing, changes no file and leaves no connection behind.
SSH = (
    "ssh -n -o BatchMode=yes -o ConnectTimeout=5 -o StrictHostKeyChecking=yes"
    " -o UpdateHostKeys=no -o ControlPath=none"
)


def start_all(run: Run, facts: Facts, wiring: Wiring) -> dict[str, Future[Raw]]:
    """Start each node's logins in the background, and return how they will have ended."""
    names = list(facts)
    # Use the first path that has just carried TCP: a 200G link, or else the management network.
    working = (
        dial
        for dial in probes.Probes.among(wiring, facts).dials
        if facts[dial.near].raw.stdout(dial.name) is not None
    )
    addresses = {(dial.near, dial.far): dial.target for dial in reversed(list(working))}

    def log_in(remote: Remote) -> Raw:
        """Log in to each peer in turn. Each node starts at its next: sshd refuses many at once."""
        run.sleep(SIDE_WORK_AFTER_SECONDS)
        place = names.index(remote.name)
        outputs = {}
        for peer in names[place + 1 :] + names[:place]:
            address = addresses.get((remote.name, peer))
            if address and ssh_keys.accepts_key_of(facts[peer].raw, facts[remote.name].raw):
                login = facts[peer].raw.login
                port = login["ssh_connection"].rpartition(" ")[2] or "22"
                argv = [*SSH.split(), "-p", port, "-l", login["user"], str(address), "true"]
                outputs[ssh_keys.login_name(peer)] = remote.run(argv, timeout=20)
        return Raw(commands=outputs)

    return {name: in_background(partial(log_in, run.remotes[name])) for name in names}
