"""Handles a sudo password that is given with a job, for nodes that have none stored."""

from collections.abc import Mapping

from cluster.models.nodes import Cluster
from cluster.results import Problem
from cluster.text import listed

SECRET = "sudo_password"  # for all nodes; `sudo_password:NODE` is for one
MAX_LENGTH = 1024


def check_password(password: str) -> None:
    """Raise unless a password is one line. sudo would take the rest for a program."""
    if len(password) > MAX_LENGTH or any(character in password for character in "\n\r\0"):
        summary = f"The password holds a line break, or is longer than {MAX_LENGTH:,} characters."
        raise Problem("node.login", summary, "Give it as one line.")


def is_password(name: str) -> bool:
    return name.partition(":")[0] == SECRET


def given_for(node: str, secrets: Mapping[str, str]) -> str | None:
    """Return the password given for a node. It is empty if the user went on without one."""
    return secrets.get(f"{SECRET}:{node}", secrets.get(SECRET))


def without_password(cluster: Cluster) -> list[str]:
    """Return the nodes whose sudo asks for a password that is not kept."""
    return list(
        cluster.nodes.filter(sudo_asks=True, sealed_password="").values_list("name", flat=True)
    )


def require_password(cluster: Cluster, secrets: Mapping[str, str], uses_sudo: bool) -> None:
    """Refuse a job that lacks a password, so that a page or a terminal can ask for it."""
    for name in filter(is_password, secrets):
        check_password(secrets[name])
    asking = without_password(cluster) if uses_sudo else []
    nodes = [name for name in asking if given_for(name, secrets) is None]
    if nodes:
        summary = f"sudo on {listed(nodes)} needs a password, and Patchbay keeps none."
        fix = (
            f"Give it for this job (in the API, as the secret `{SECRET}`), or store it on the"
            " node's page."
        )
        raise Problem("job.password", summary, fix, nodes)
