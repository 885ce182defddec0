"""Runs Docker on one node: finds, pulls, starts and removes images and containers."""

from collections.abc import Callable
from dataclasses import dataclass

from cluster.nodes.facts.raw import NOT_INSTALLED, Output
from cluster.results import Problem
from cluster.serving.runtime import docker, written_files
from cluster.serving.runtime.docker import Container
from cluster.text import last_line
from cluster.validation.explain.logs import named_in
from tasks.remote.node import Remote

LONG = 30 * 24 * 3600  # a download has no deadline, and any other job's own comes first
STUCK_FIX = "Stop it again. A container stuck in the GPU driver goes only with a reboot."


class DockerAbsent(Problem):
    pass


@dataclass(frozen=True)
class Docker:
    remote: Remote
    root: bool
    found: dict[str, Container]  # Patchbay's containers when it was reached

    @classmethod
    def on(cls, remote: Remote) -> "Docker":
        """Reach Docker as the login user, or else through sudo."""
        output = remote.run(docker.LIST)
        root = "permission denied" in output.err.lower()
        if root:
            output = remote.run(docker.LIST, root=True)
        name = remote.name
        if output.code == NOT_INSTALLED:
            fix = "Install Docker and NVIDIA's container toolkit."
            raise DockerAbsent("node.docker", f"Docker is not installed on {name}.", fix, [name])
        if not output.ok:
            fix = "Run there: sudo systemctl start docker"
            raise Problem("node.docker", f"Docker on {name} says: {_why(output)}", fix, [name])
        return cls(remote, root, docker.parse_containers(output.out))

    def find(self, image: str) -> tuple[str, str]:
        """Return the image's ID and its name here, pulled or copied. Both are empty if absent."""
        for name in dict.fromkeys((image, docker.copy_name(image))):
            output = self.remote.run(docker.image_id(name), self.root)
            if output.ok and output.out.strip():
                return output.out.strip(), name
        return "", ""

    def tag(self, image: str, name: str) -> None:
        if image == name:
            return
        output = self.remote.run(["docker", "tag", image, name], self.root)
        failure = f"{self.remote.name} could not tag {image}"
        self.remote.require(output, "launch.image", failure, "Pull it again.")

    def pull(self, image: str) -> None:
        last = ""

        def on_line(line: str) -> None:
            nonlocal last
            last = line.strip() or last
            self.remote.log(line)

        if not self.follow(docker.pull(image), on_line).ok:
            fix = _known_fix(last) or (
                "Check its name and the node's way to the registry,"
                " or build or load the image on the node."
            )
            raise self._problem("launch.image", f"could not pull {image}: {last[:300]}", fix)

    def start(self, argv: list[str], stdin: str) -> None:
        output = self.remote.run(argv, self.root, stdin, timeout=300)
        if not output.ok:
            fix = (
                "Check that the image has the recipe's program,"
                " and that `docker run --gpus all` works there."
            )
            what = f"could not start its container: {_why(output)}"
            raise self._problem("launch.start", what, _known_fix(output.err) or fix)

    def follow(self, argv: list[str], on_line: Callable[[str], None]) -> Output:
        return self.remote.follow(argv, on_line, LONG, self.root)

    def remove(self, recipe: str) -> list[str]:
        """Remove the recipe's containers, and return their names.

        One with `runtime: container` that has written files is stopped and renamed instead.
        """
        names = docker.belonging_to(recipe, self.found)
        if names:
            keepable = docker.parse_containers(self._ask(docker.LIST_KEEPABLE, "list containers"))
            self.delete([name for name in names if not (name in keepable and self._keep(name))])
        return names

    def delete(self, names: list[str]) -> None:
        if not names:
            return
        output = self.remote.run(docker.remove(names), self.root, timeout=120)
        if not output.ok and Docker.on(self.remote).found.keys() & names:
            what = f"could not remove {names[0]}: {_why(output)}"
            raise self._problem("deployment.stop", what, STUCK_FIX)

    def written_by(self, name: str) -> list[str]:
        """Return the files that would be lost with a container."""
        return self._written(name, self._inspect(name))

    def _written(self, name: str, inspected: str) -> list[str]:
        changes = self._ask(written_files.command(name), f"list the files of {name}")
        files = written_files.worth_keeping(changes, docker.parse_keeping(inspected)[1])
        return [*docker.unnamed_volumes(inspected), *files]

    def _keep(self, name: str) -> bool:
        """Stop a container, and set it aside if it has written files. Return whether it has."""
        self._ask(docker.stop(name), f"stop {name}")
        inspected = self._inspect(name)
        if not self._written(name, inspected):
            return False
        kept_as, _ = docker.parse_keeping(inspected)
        self._ask(["docker", "rename", name, kept_as], f"rename {name}")
        return True

    def _inspect(self, name: str) -> str:
        return self._ask(["docker", "container", "inspect", name], f"inspect {name}")

    def _ask(self, argv: list[str], what: str) -> str:
        output = self.remote.run(argv, self.root, timeout=docker.STOP_SECONDS + 120)
        if not output.ok:
            raise self._problem("deployment.stop", f"could not {what}: {_why(output)}", STUCK_FIX)
        return output.out

    def _problem(self, check: str, what: str, fix: str) -> Problem:
        return Problem(check, f"{self.remote.name} {what}", fix, [self.remote.name])


def _known_fix(error: str) -> str:
    """Return the cause and the fix of an error of Docker's, if it is a known one."""
    return next((result.with_fix for result in named_in(error)), "")


def _why(output: Output) -> str:
    """Return Docker's last line of error, without the line that only points to its help."""
    return last_line("\n".join(line for line in output.err.splitlines() if "--help'" not in line))
