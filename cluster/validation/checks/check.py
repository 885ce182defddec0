"""What a check is. To add one, write a function under `@check` in a theme's module."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from cluster.network.wiring import End
from cluster.results import Result, Status
from cluster.validation.checks.evidence import Evidence

Judge = Callable[[Evidence], Iterable[Result]]
Applies = Callable[[Evidence], bool]

APPLY_AGAIN = "Apply the network plan again."
TRAFFIC = (
    "ping",
    "tcp",
    "ssh.login",
    "bandwidth",
    "latency",
)  # the families that need packets to arrive


def has_links(evidence: Evidence) -> bool:
    return any(evidence.ports())


def several_nodes(evidence: Evidence) -> bool:
    return len(evidence.wiring.nodes) > 1


def always(evidence: Evidence) -> bool:
    return True


@dataclass(frozen=True)
class Check:
    name: str
    passes: str  # what a pass means, as a sentence
    why: str
    explains: tuple[
        str, ...
    ]  # the checks, or families such as "ping", whose findings follow from this one's
    applies: Applies
    judge: Judge
    rule: str = ""  # the threshold, in words
    source: str = ""  # where that threshold comes from
    warns_ahead: bool = (
        False  # its warnings are of trouble to come, and so explain nothing that is seen now
    )

    def can_cause(self, result: Result) -> bool:
        return result.status == "fail" or (result.status == "warn" and not self.warns_ahead)

    def results(self, evidence: Evidence) -> Iterator[Result]:
        """Its findings, or a pass if it has looked and has none."""
        found = False
        try:
            if not self.applies(evidence):
                return
            for result in self.judge(evidence):
                found = True
                yield replace(result, check=result.check or self.name, why=result.why or self.why)
        except Exception as error:  # a node may print anything, and the other checks still count
            summary = (
                f"The check {self.name} could not read what the nodes reported"
                f" ({type(error).__name__}: {error})."
            )
            yield Result(
                self.name,
                "unknown",
                tuple(evidence.facts),
                summary[:400],
                "Please report it.",
                self.why,
            )
            return
        if not found:
            yield Result(self.name, "pass", tuple(evidence.facts), self.passes)


def check(
    name: str,
    passes: str,
    why: str = "",
    explains: tuple[str, ...] = (),
    applies: Applies = has_links,
    *,
    rule: str = "",
    source: str = "",
) -> Callable[[Judge], Check]:
    return lambda judge: Check(name, passes, why, explains, applies, judge, rule, source)


def finding(
    status: Status, at: Iterable[End | str], summary: str, fix: str = "", repair: str = ""
) -> Result:
    """At ports, or at whole nodes."""
    places = list(dict.fromkeys(at))
    nodes = dict.fromkeys(place.node if isinstance(place, End) else place for place in places)
    ends = tuple(place.key for place in places if isinstance(place, End))
    return Result("", status, tuple(nodes), summary, fix, ends=ends, repair=repair)


def needs_apply(status: Status, at: Iterable[End | str], summary: str) -> Result:
    return finding(status, at, summary, APPLY_AGAIN, "apply")


def nodes_of(ends: Iterable[End]) -> list[str]:
    return list(dict.fromkeys(end.node for end in ends))
