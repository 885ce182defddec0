"""Explains the output of nccl-tests."""

from cluster.nodes.facts.system.nccl_tests import parse_report
from cluster.validation.checks.host.collective import assess
from cluster.validation.explain.kind import Reading, finding, kind
from cluster.validation.explain.paste import Section

_PATTERN = (
    r"^# ?(?:nccl-tests version|Collective test|nThread \d|Avg bus bandwidth)"
    r"|^\d+ \d+ \w+ (?:none|sum|prod|max|min|avg) -?\d"
)


@kind(
    "nccl-tests",
    "nccl-tests",
    _PATTERN,
    once=(r"^# nccl-tests version", r"^# nThread", r"Avg bus bandwidth"),
)
def nccl_tests(section: Section) -> Reading:
    report = parse_report(section.text)
    if report is None:
        fix = "If it hung or failed there, run it with NCCL_DEBUG=INFO and paste that."
        return Reading(
            {},
            [finding("unknown", "nccl.bandwidth", "The test began, but no result is shown.", fix)],
        )
    largest = max((row.size for row in report.rows), default=0)
    values = {
        "collective": report.collective or None,
        "ranks": report.ranks or None,
        "rows": len(report.rows),
        "avg_busbw": round(report.average, 5),
        "best_busbw": report.best,
        "largest_bytes": largest or None,
        "wrong": report.wrong,
    }
    figures = (
        f"The bus bandwidth is {report.average:.2f} GB/s on average and {report.best:.2f} at best."
    )
    if report.ranks == 1:
        return Reading(
            values,
            [
                finding(
                    "info", "nccl.bandwidth", "This test ran as one process, so it used no cable."
                )
            ],
        )
    # Small sizes pull a sweep's average down, so the best size is judged. With no row, the lower
    # bar holds.
    status, cause, fix = assess(report.best, largest, ring=False)
    verdict = "That is healthy." if status == "pass" else cause
    if status == "fail" and " OK" in section.text:
        verdict += " Its “OK” only says that the data arrived intact."
    if (
        status != "pass"
        and report.ranks > 2
        and assess(report.best, largest, ring=True)[0] == "pass"
    ):
        status, verdict = "warn", "That is normal on a ring, but slow through a switch."
    results = [finding(status, "nccl.bandwidth", f"{figures} {verdict}".strip(), fix)]
    if report.wrong:
        fix = (
            "Run the same NCCL build on every node, and look at the error counters in `ethtool -S`."
        )
        results.insert(
            0, finding("fail", "nccl.wrong", f"{report.wrong} values arrived wrong.", fix)
        )
    if "Authorization required" in section.text:
        results.append(
            finding(
                "info",
                "nccl.noise",
                "The “Authorization required” lines come from X11, and are harmless.",
            )
        )
    return Reading(values, results)
