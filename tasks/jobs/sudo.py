"""The sudo password of nodes whose owner chose not to keep it. It is given with each job, and ends with that job."""

from collections.abc import Mapping

from cluster.models.nodes import Cluster
from cluster.results import Problem
from cluster.text import listed

SECRET = "sudo_password"  # for all nodes; `sudo_password:NODE` is for one
MAX_LENGTH = 1024


def check_password(password: str) -> None:
    """sudo reads one line, and the rest would be taken for a program."""
    if len(password) > MAX_LENGTH or any(character in password for character in "\n\r\0"):
        summary = f"The password holds a line break, or is longer than {MAX_LENGTH:,} characters."
        raise Problem("node.login", summary, "Give it as one line.")


def is_password(name: str) -> bool:
    return name.partition(":")[0] == SECRET


def given_for(node: str, secrets: Mapping[str, str]) -> str | None:
    """Empty if the user chose to go on without one."""
    return secrets.get(f"{SECRET}:{node}", secrets.get(SECRET))


def without_password(cluster: Cluster) -> list[str]:
    """Returns the nodes whose sudo asks for a password that is not kept."""
    return list(
        cluster.nodes.filter(sudo_asks=True, sealed_password="").values_list("name", flat=True)
    )


def require_password(cluster: Cluster, secrets: Mapping[str, str], uses_sudo: bool) -> None:
    """Refuses a job before it starts, so that a page or a terminal can ask and send it again."""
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
