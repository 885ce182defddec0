"""Tests SSH logins between the nodes, wherever their keys should allow one."""

from concurrent.futures import Future
from functools import partial

from cluster.network.probing import probes
from cluster.network.wiring import Wiring
from cluster.nodes.facts.node import Facts
from cluster.nodes.facts.raw import Raw
from cluster.nodes.facts.ssh import ssh_keys
from tasks.background import in_background
from tasks.jobs.run import Run
from tasks.remote.node import Remote
from tasks.remote.target import Unreachable
from tasks.validation.perftests import SIDE_WORK_AFTER_SECONDS

# It asks nothing, changes no file and leaves no connection behind.
SSH = (
    "ssh -n -o BatchMode=yes -o ConnectTimeout=5 -o StrictHostKeyChecking=yes"
    " -o UpdateHostKeys=no -o ControlPath=none"
)


class Logins:
    """Each node's logins to its peers. They run in the background, beside the bandwidth tests."""

    def __init__(self, run: Run, facts: Facts, wiring: Wiring) -> None:
        self._run, self._facts = run, facts
        # Use the first path that has just carried TCP: a 200G link, or else the management network.
        working = (
            dial
            for dial in probes.Probes.among(wiring, facts).dials
            if facts[dial.near].raw.stdout(dial.name) is not None
        )
        self._addresses = {(dial.near, dial.far): dial.target for dial in reversed(list(working))}
        self._started: dict[str, Future[Raw]] = {}

    def start(self) -> None:
        def soon(remote: Remote) -> Raw:
            self._run.sleep(SIDE_WORK_AFTER_SECONDS)
            return self._log_in(remote)

        for name in self._facts:
            self._started[name] = in_background(partial(soon, self._run.remotes[name]))

    def outcome(self, remote: Remote) -> Raw:
        """Return how the node's logins ended. Repeat them if it was away, since it may be back."""
        try:
            return self._started[remote.name].result()
        except Unreachable:
            return self._log_in(remote)

    def _log_in(self, remote: Remote) -> Raw:
        """Log in to each peer in turn. Each node starts at its next: sshd refuses many at once."""
        facts, names = self._facts, list(self._facts)
        place = names.index(remote.name)
        outputs = {}
        for peer in names[place + 1 :] + names[:place]:
            address = self._addresses.get((remote.name, peer))
            if address and ssh_keys.accepts_key_of(facts[peer].raw, facts[remote.name].raw):
                login = facts[peer].raw.login
                port = login["ssh_connection"].rpartition(" ")[2] or "22"
                argv = [*SSH.split(), "-p", port, "-l", login["user"], str(address), "true"]
                outputs[ssh_keys.login_name(peer)] = remote.run(argv, timeout=20)
        return Raw(commands=outputs)
