"""Orders findings for display: each cause with what it causes, then those that need no action."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cluster.results import Result, causes_first


@dataclass(frozen=True)
class Finding:
    result: Result
    consequences: list[Result] = field(default_factory=list)


@dataclass(frozen=True)
class Findings:
    problems: list[Finding]
    notes: list[Result]
    passes: list[Result]
    skipped: list[Result]
    accepted: list[Result]

    @property
    def to_reboot(self) -> list[str]:
        """Return the nodes that several findings ask to reboot, which one job does sooner."""
        asking = [finding.result for finding in self.problems if finding.result.repair == "reboot"]
        nodes = list(dict.fromkeys(node for result in asking for node in result.nodes))
        return nodes if all(len(result.nodes) < len(nodes) for result in asking) else []


def arrange(results: Iterable[Result]) -> Findings:
    """Group the results so that each shows once. One whose cause is missing stands alone."""
    ordered = causes_first(results)
    problems = [result for result in ordered if result.is_problem]
    by_key = {result.key: result for result in reversed(problems)}

    def root_of(result: Result) -> Result:
        cause = result
        for _ in problems:
            if cause.caused_by not in by_key:
                return cause
            cause = by_key[cause.caused_by]
        return result  # its causes run in a circle

    findings = {result: Finding(result) for result in problems if root_of(result) is result}
    for result in problems:
        if result not in findings:
            findings[root_of(result)].consequences.append(result)
    rest = [result for result in ordered if not result.accepted]
    notes, passes, skipped = (
        [r for r in rest if r.status == status] for status in ("info", "pass", "skip")
    )
    return Findings(
        list(findings.values()), notes, passes, skipped, [r for r in ordered if r.accepted]
    )
