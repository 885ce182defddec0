"""`Target`: a node's address and login. Also the errors of reaching it and logging in."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cluster.nodes.facts.hardware import Hardware
from cluster.nodes.facts.ssh.host_keys import Pin
from cluster.nodes.fingerprints import fingerprint
from cluster.results import Problem


class Place(NamedTuple):
    address: str
    port: int


class OtherNode(NamedTuple):
    """Another node of the same cluster."""

    name: str
    place: Place
    host_key: str
    machine: str
    hardware: Hardware


@dataclass(frozen=True)
class Target:
    name: str
    address: str
    port: int
    user: str
    host_key: str  # "TYPE BASE64"; empty until one is pinned
    password: str = field(default="", repr=False)
    private_key: str = field(default="", repr=False)
    machine: str = ""  # empty until it is in a cluster
    hardware: Hardware = field(default_factory=Hardware, compare=False)
    next_host_key: str = ""  # also accepted, while its keys are being replaced
    key_is_cloned: bool = False
    panel_keys: tuple[str, ...] = ()  # those that it may accept
    others: tuple[OtherNode, ...] = field(default=(), repr=False, compare=False)

    @property
    def place(self) -> Place:
        return Place(self.address, self.port)

    @property
    def host_keys(self) -> list[str]:
        """Return the keys that it may offer, the preferred one first."""
        return [key for key in (self.next_host_key, self.host_key) if key]

    @property
    def pin(self) -> Pin:
        if self.next_host_key:
            return "changing"
        return "cloned" if self.key_is_cloned else "own"

    def problem(self, check: str, summary: str, fix: str) -> Problem:
        return Problem(check, summary, fix, [self.name])


class Unreachable(Problem):
    def __init__(self, target: Target, reason: str, fix: str = "") -> None:
        where = target.address if target.port == 22 else f"{target.address} port {target.port}"
        label = where if target.name == target.address else f"{target.name} ({where})"
        fix = fix or (
            "Check that it is switched on."
            " If it is, check its network cable, its address and its SSH port."
        )
        super().__init__("node.reachable", f"{label} is unreachable: {reason}.", fix, [target.name])


class SudoNeedsPassword(Problem):
    def __init__(self, target: Target) -> None:
        fault = "refused the password" if target.password else "needs a password"
        fix = (
            "Start the job yourself and give the password when asked,"
            " or store it on the node's page."
        )
        super().__init__(
            "node.sudo", f"sudo on {target.name} {fault} for {target.user}.", fix, [target.name]
        )


class Unproven(Problem):
    """The unit refuses the panel's key, and may be a clone of the node."""

    def __init__(self, target: Target) -> None:
        summary = (
            f"What answers at {target.name}'s address accepts no key for {target.user}. It was not"
            " sent the password, since it may be another unit with the same host key."
        )
        fix = (
            f"Check that {target.address} is still {target.name}. If so, add it again with its"
            " password."
        )
        super().__init__("node.login", summary, fix, [target.name])


class WrongUnit(Problem):
    def __init__(self, target: Target, node: OtherNode | None) -> None:
        other = node.name if node else f"Another unit with {target.name}'s host key"
        summary = (
            f"{other} answers at {target.name}'s address, {target.address}. It was sent no password"
            " or change."
        )
        fix = (
            f"Switch {target.name} on, or give its present address on its page. Reserve its address"
            " in your router."
        )
        cause = (
            "it was reinstalled from the same image" if node else "its disk is now in another unit"
        )
        fix += f" If {cause}, remove the node and add it again."
        super().__init__("node.identity", summary, fix, [target.name])


class HostKeyChanged(Problem):
    def __init__(self, target: Target, offered: str) -> None:
        super().__init__(
            "node.host_key",
            f"The host key of {target.name} has changed: it offers {fingerprint(offered)}, and "
            f"{fingerprint(target.host_key)} is pinned. No password or key was sent.",
            "If the node was reinstalled, compare with `ssh-keygen -lf"
            " /etc/ssh/ssh_host_ed25519_key.pub` at its console; an admin then accepts the new key"
            " on the node's page. If not, another machine has its address.",
            [target.name],
        )
        self.offered = offered
