"""Docker on one node."""

from collections.abc import Callable
from dataclasses import dataclass

from cluster.nodes.facts.raw import NOT_INSTALLED, Output
from cluster.results import Problem
from cluster.serving.runtime import docker
from cluster.serving.runtime.docker import Container
from cluster.text import last_line
from cluster.validation.explain.logs import named_in
from tasks.remote.node import Remote

LONG = 30 * 24 * 3600  # a download has no deadline, and any other job's own comes first


class DockerAbsent(Problem):
    pass


@dataclass(frozen=True)
class Docker:
    remote: Remote
    root: bool
    found: dict[str, Container]  # Patchbay's containers when it was reached

    @classmethod
    def on(cls, remote: Remote) -> "Docker":
        """As the login user, or else through sudo."""
        output = remote.run(docker.LIST)
        root = "permission denied" in output.err.lower()
        if root:
            output = remote.run(docker.LIST, root=True)
        if not output.ok:
            name, absent = remote.name, output.code == NOT_INSTALLED
            summary = (
                f"Docker is not installed on {name}."
                if absent
                else f"Docker on {name} says: {_why(output)}"
            )
            fix = (
                "Install Docker and NVIDIA's container toolkit."
                if absent
                else "Run there: sudo systemctl start docker"
            )
            raise (DockerAbsent if absent else Problem)("node.docker", summary, fix, [name])
        return cls(remote, root, docker.parse_containers(output.out))

    def image_id(self, image: str) -> str:
        output = self.remote.run(docker.image_id(image), self.root)
        return output.out.strip() if output.ok else ""

    def find(self, image: str) -> tuple[str, str]:
        """Its ID and its name here, whether it was pulled or copied. Both are empty if it is absent."""
        names = dict.fromkeys((image, docker.copy_name(image)))
        return next(((found, name) for name in names if (found := self.image_id(name))), ("", ""))

    def tag(self, image: str, name: str) -> None:
        if (
            image != name
            and not (output := self.remote.run(["docker", "tag", image, name], self.root)).ok
        ):
            raise self._problem(
                "launch.image", f"could not tag {image}: {last_line(output.err)}", "Pull it again."
            )

    def pull(self, image: str) -> None:
        said = [""]

        def note(line: str) -> None:
            said[0] = line.strip() or said[0]
            self.remote.log(line)

        if not self.follow(docker.pull(image), note).ok:
            fix = (
                "Check its name and the node's way to the registry, or build or load the image on"
                " the node."
            )
            raise self._problem(
                "launch.image",
                f"could not pull {image}: {said[0][:300]}",
                _known_fix(said[0]) or fix,
            )

    def start(self, argv: list[str], stdin: str) -> None:
        output = self.remote.run(argv, self.root, stdin, timeout=300)
        if not output.ok:
            fix = (
                "Check that the image has the recipe's program, and that `docker run --gpus all`"
                " works there."
            )
            what = f"could not start its container: {_why(output)}"
            raise self._problem("launch.start", what, _known_fix(output.err) or fix)

    def follow(self, argv: list[str], on_line: Callable[[str], None]) -> Output:
        return self.remote.follow(argv, on_line, LONG, self.root)

    def remove(self, recipe: str) -> list[str]:
        """Removes the recipe's containers, and returns their names."""
        names = docker.belonging_to(recipe, self.found)
        if names:
            output = self.remote.run(docker.remove(names), self.root, timeout=120)
            if not output.ok and docker.belonging_to(recipe, Docker.on(self.remote).found):
                fix = "Stop it again. A container stuck in the GPU driver goes only with a reboot."
                raise self._problem(
                    "deployment.stop", f"could not remove {names[0]}: {_why(output)}", fix
                )
        return names

    def _problem(self, check: str, what: str, fix: str) -> Problem:
        return Problem(check, f"{self.remote.name} {what}", fix, [self.remote.name])


def _known_fix(error: str) -> str:
    """The cause and the fix of an error of Docker's, if it is a known one."""
    return next((f"{result.summary} {result.fix}" for result in named_in(error)), "")


def _why(output: Output) -> str:
    """Docker ends many errors with a line that only points to its help."""
    return last_line("\n".join(line for line in output.err.splitlines() if "--help'" not in line))
