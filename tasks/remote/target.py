"""Where a node is, how to log in to it, and the ways in which that fails."""

from dataclasses import dataclass, field

from cluster.fingerprints import fingerprint
from cluster.results import Problem


@dataclass(frozen=True)
class Target:
    name: str
    address: str
    port: int
    user: str
    host_key: str  # "TYPE BASE64"; empty until one is pinned
    password: str = field(default="", repr=False)
    private_key: str = field(default="", repr=False)

    def problem(self, check: str, summary: str, fix: str) -> Problem:
        return Problem(check, summary, fix, [self.name])


class Unreachable(Problem):
    def __init__(self, target: Target, reason: str, fix: str = "") -> None:
        where = target.address if target.port == 22 else f"{target.address} port {target.port}"
        label = where if target.name == target.address else f"{target.name} ({where})"
        fix = fix or "Check that it is switched on, that the address is right, and that this machine can reach it."
        super().__init__("node.reachable", f"{label} is unreachable: {reason}.", fix, [target.name])


class SudoNeedsPassword(Problem):
    def __init__(self, target: Target) -> None:
        fault = "refused the password" if target.password else "needs a password"
        fix = (
            "Start the job yourself and give the password when asked (in a script: --sudo-password-stdin), "
            "or store it on the node's page."
        )
        super().__init__("node.sudo", f"sudo on {target.name} {fault} for {target.user}.", fix, [target.name])


class HostKeyChanged(Problem):
    def __init__(self, target: Target, offered: str) -> None:
        super().__init__(
            "node.host_key",
            f"The host key of {target.name} has changed: it offers {fingerprint(offered)}, and "
            f"{fingerprint(target.host_key)} is pinned. No password or key was sent.",
            "If the node was reinstalled, compare with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` at its "
            "console; an admin then accepts the new key on the node's page. If not, another machine has its address.",
            [target.name],
        )
        self.offered = offered
