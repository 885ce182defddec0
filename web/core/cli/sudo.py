"""Gets the sudo password for nodes that have none stored. A command asks once for all its jobs."""

from cluster.results import Problem
from cluster.text import listed
from web.core.cli import terminal

ALL_NODES = ""

_passwords: dict[str, str] = {}


def read_from_stdin() -> None:
    _passwords[ALL_NODES] = terminal.password_from_stdin("--sudo-password-stdin")


def secrets_for_retry(refusal: Problem, sent: dict[str, str]) -> dict[str, str]:
    """Return the secrets with which to send a refused job again, or none if that cannot help.

    With nobody to ask, the passwords are empty, and the job goes on without.
    """
    if refusal.result.check != "job.password":
        return {}
    nodes = refusal.result.nodes
    wanted = {}
    previous = ""
    for node in nodes:
        if node not in _passwords and ALL_NODES not in _passwords and terminal.can_ask():
            default = "the same" if previous else "none"
            typed = terminal.ask_password(f"Password for sudo on {node} (Enter for {default}): ")
            _passwords[node] = typed or previous
        previous = _passwords.get(node, _passwords.get(ALL_NODES, ""))
        wanted[f"sudo_password:{node}"] = previous
    if wanted.items() <= sent.items():
        return {}
    if not _passwords:
        terminal.say(f"If sudo needs a password on {listed(nodes)}, pass --sudo-password-stdin.")
    return sent | wanted
