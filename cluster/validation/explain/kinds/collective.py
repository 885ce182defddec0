"""Explains the output of nccl-tests."""

from cluster.nodes.facts.system.nccl_tests import parse_report
from cluster.validation.checks.host.collective import HEALTHY_RING, assess
from cluster.validation.explain.kind import Reading, kind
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
def nccl_tests(section: Section, reading: Reading) -> None:
    report = parse_report(section.text)
    if report is None:
        fix = "If it hung or failed there, run it with NCCL_DEBUG=INFO and paste that."
        reading.add("unknown", "nccl.bandwidth", "The test began, but no result is shown.", fix)
        return
    largest = max((row.size for row in report.rows), default=0)
    reading.values = {
        "collective": report.collective or None,
        "ranks": report.ranks or None,
        "rows": len(report.rows),
        "avg_busbw": round(report.average, 5),
        "best_busbw": report.best,
        "largest_bytes": largest or None,
        "wrong": report.wrong,
    }
    if report.ranks == 1:
        reading.add("info", "nccl.bandwidth", "This test ran as one process, so it used no cable.")
        return
    if report.wrong:
        fix = (
            "Run the same NCCL build on every node, and look at the error counters in `ethtool -S`."
        )
        reading.add("fail", "nccl.wrong", f"{report.wrong} values arrived wrong.", fix)
    # Small sizes pull a sweep's average down, so the best size is judged. With no row, the lower
    # bar holds.
    status, verdict, fix = assess(report.best, largest, ring=False)
    if status == "pass":
        verdict = "That is healthy."
    elif report.ranks > 2 and report.best >= HEALTHY_RING:
        verdict = "That is normal on a ring, but slow through a switch."
    elif status == "fail" and " OK" in section.text:
        verdict += " Its “OK” only says that the data arrived intact."
    figures = f"{report.average:.2f} GB/s on average and {report.best:.2f} at best"
    reading.add(status, "nccl.bandwidth", f"The bus bandwidth is {figures}. {verdict}".strip(), fix)
    if "Authorization required" in section.text:
        summary = "The “Authorization required” lines come from X11, and are harmless."
        reading.add("info", "nccl.noise", summary)
