"""`Remote`: what a job uses to read files and run commands on one node."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from cluster.nodes.facts.raw import Output, Raw, Request
from cluster.results import Problem
from cluster.text import last_line
from tasks.remote.session import Session


@dataclass(frozen=True)
class Remote:
    session: Session
    check: Callable[[], None]  # raises once the job should stop
    log: Callable[[str], None]

    @property
    def name(self) -> str:
        return self.session.target.name

    def call(self, operation: str, /, root: bool = False, **arguments: object) -> Any:
        """Run one of the operations in `tasks.agent`."""
        self.check()
        return self.session.agent(root).call(operation, arguments, self.check)

    def gather(self, request: Request, root: bool = False, timeout: float = 10) -> Raw:
        """Read all the files and run all the commands at once, in one round trip."""
        return Raw.from_json(self.call("gather", root, **asdict(request), timeout=timeout))

    def run(
        self, argv: list[str], root: bool = False, stdin: str = "", timeout: float = 30
    ) -> Output:
        return Output(
            *self.call("run", root, argv=argv, stdin=stdin, timeout=timeout, follow=False)
        )

    def require(self, output: Output, check: str, failure: str, fix: str) -> str:
        """Return what a command printed. If it failed, raise `failure` with the tool's reason."""
        if not output.ok:
            raise Problem(check, f"{failure}: {last_line(output.err)}", fix, [self.name])
        return output.out

    def follow(
        self,
        argv: list[str],
        on_line: Callable[[str], None],
        timeout: float,
        root: bool = False,
        stdin: str = "",
    ) -> Output:
        """Run a command, and pass on each line that it prints.

        If `on_line` raises, it is killed.
        """
        arguments = {"argv": argv, "stdin": stdin, "timeout": timeout, "follow": True}
        return Output(*self.session.agent(root).call("run", arguments, self.check, on_line))
