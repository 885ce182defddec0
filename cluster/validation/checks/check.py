"""Defines what a check is. To add one, write a function under `@check` in its theme's module."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from cluster.network.wiring import End
from cluster.results import Result, Status
from cluster.text import listed
from cluster.validation.checks.evidence import Evidence

Judge = Callable[[Evidence], Iterable[Result]]
Applies = Callable[[Evidence], bool]

APPLY_AGAIN = "Apply the network plan again, on the Network page."
# The families of checks that need packets to arrive.
TRAFFIC = ("ping", "tcp", "ssh.login", "bandwidth", "latency")


def has_links(evidence: Evidence) -> bool:
    return bool(evidence.ports)


def several_nodes(evidence: Evidence) -> bool:
    return len(evidence.wiring.nodes) > 1


def always(evidence: Evidence) -> bool:
    return True


@dataclass(frozen=True)
class Check:
    name: str
    passes: str  # what a pass means, as a sentence
    why: str
    # The checks, or families such as "ping", whose findings follow from this one's.
    explains: tuple[str, ...]
    applies: Applies
    judge: Judge
    rule: str = ""  # the threshold, in words
    source: str = ""  # where that threshold comes from
    # Its warnings are about the future, and so cause nothing that is seen now.
    warns_ahead: bool = False

    def can_cause(self, result: Result) -> bool:
        return result.status == "fail" or (result.status == "warn" and not self.warns_ahead)

    def results(self, evidence: Evidence) -> Iterator[Result]:
        """Yield the check's findings, or a pass if it applies and has none."""
        has_findings = False
        try:
            if not self.applies(evidence):
                return
            for result in self.judge(evidence):
                has_findings = True
                yield replace(result, check=result.check or self.name, why=result.why or self.why)
        except Exception as error:  # a node may print anything, and the other checks still count
            summary = (
                f"The check {self.name} could not read what the nodes reported"
                f" ({type(error).__name__}: {error})."
            )
            fix = "Please report this as a bug in Patchbay."
            yield Result(self.name, "unknown", tuple(evidence.facts), summary[:400], fix, self.why)
            return
        if not has_findings:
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
    status: Status,
    at: Iterable[End | str],
    summary: str,
    fix: str = "",
    repair: str = "",
    check: str = "",
) -> Result:
    """Return a finding at ports or at whole nodes. Without `check`, it gets its check's name."""
    places = list(dict.fromkeys(at))
    nodes = dict.fromkeys(place.node if isinstance(place, End) else place for place in places)
    ends = tuple(place.key for place in places if isinstance(place, End))
    return Result(check, status, tuple(nodes), summary, fix, ends=ends, repair=repair)


def needs_apply(status: Status, at: Iterable[End | str], summary: str) -> Result:
    return finding(status, at, summary, APPLY_AGAIN, "apply")


def if_any(
    status: Status, at: Iterable[End | str], wording: str, fix: str = "", repair: str = ""
) -> Iterator[Result]:
    """Yield a finding if there are any such places. They are listed at the `{}` in its wording."""
    places = dict.fromkeys(at)
    if places:
        yield finding(status, places, wording.replace("{}", listed(places), 1), fix, repair)
