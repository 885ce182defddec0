"""Findings (`Result`) and refusals (`Problem`), as pages, the API and the CLI share them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

Status = Literal["pass", "warn", "fail", "unknown", "skip", "info"]
Verdict = Literal["pass", "warn", "fail", "error"]

WORST_FIRST: tuple[Status, ...] = ("fail", "warn", "unknown", "info", "pass", "skip")


@dataclass(frozen=True)
class Result:
    check: str
    status: Status
    nodes: tuple[str, ...]
    summary: str
    fix: str = ""
    why: str = ""
    ends: tuple[str, ...] = ()  # the ports concerned, such as "spark1:0"
    # The job that can fix it: "apply", "reboot", "discover", or the name of a setting.
    repair: str = ""
    caused_by: str = ""  # the key of the result that this one follows from
    accepted: str = ""  # who accepted this warning, when and why; its status is then "info"
    # Tells apart findings that concern the same nodes, such as those of two switches.
    subject: str = ""

    @property
    def key(self) -> str:
        """Return a name that is the same for this finding in every job."""
        parts = (self.subject, *(self.ends or self.nodes))
        return f"{self.check}@{','.join(filter(None, parts))}"

    @property
    def is_problem(self) -> bool:
        return self.status in ("fail", "warn", "unknown")

    @property
    def with_fix(self) -> str:
        """Return the summary and the fix as one text."""
        return f"{self.summary} {self.fix}"

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"nodes": list(self.nodes), "ends": list(self.ends), "key": self.key}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Result":
        known = {name: value for name, value in data.items() if name in cls.__dataclass_fields__}
        known.update(nodes=tuple(data["nodes"]), ends=tuple(data.get("ends", ())))
        return cls(**known)


class Problem(Exception):
    """Says why something could not be done and what to do next, in words for the owner.

    Any other exception is a bug.
    """

    http_status = 400  # with which the API refuses

    def __init__(self, check: str, summary: str, fix: str, nodes: Iterable[str] = ()) -> None:
        super().__init__(summary)
        self.result = Result(check, "fail", tuple(nodes), summary, fix)
        self.results = [self.result]


class Problems(Problem):
    """Several problems at once, so that the owner can fix them in one go."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.results = list(results)
        self.result = self.results[0]
        Exception.__init__(self, " ".join(result.summary for result in self.results))


def verdict_of(results: Iterable[Result]) -> Verdict:
    statuses = {result.status for result in results}
    if "fail" in statuses:
        return "fail"
    return "warn" if statuses & {"warn", "unknown"} else "pass"


def causes_first(results: Iterable[Result]) -> list[Result]:
    """Sort causes first, worst first, then what they caused, then the rest.

    Ties keep their order.
    """
    return sorted(
        results, key=lambda r: (not r.is_problem, bool(r.caused_by), WORST_FIRST.index(r.status))
    )
