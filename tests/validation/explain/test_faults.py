"""The table of known faults."""

import re

import pytest

from cluster.validation.explain import explain
from cluster.validation.explain.logs.table import known_faults
from tests.validation.explain.outputs import cut_at, filled_to

FAULTS = known_faults()
FAMILIES = [fault for fault in FAULTS if fault.role == "family"]
NAMED = [fault for fault in FAULTS if fault.role != "family"]
READY = "(APIServer pid=1) INFO:     Application startup complete.\n"
SYMPTOM = (
    "(APIServer pid=1) RuntimeError: Engine core initialization failed. See root cause above.\n"
)


@pytest.mark.parametrize("fault", NAMED, ids=lambda fault: fault.check)
def test_each_row_is_the_answer_to_its_example(fault):
    [match, *_] = fault.matches(fault.example)
    summary, fix = fault.words(match)
    first = explain(fault.example).results[0]
    assert (first.check, first.status, first.summary[: len(summary)], first.fix) == (
        fault.check,
        fault.status,
        summary,
        fix,
    )
    if fault.status == "fail" and fault.role in ("cause", "hint"):
        logged = "".join(
            f"(EngineCore pid=9) ERROR 03-02 10:00:00 [core.py:7] {line}\n"
            for line in fault.example.split("\n")
        )
        for wrap in (str, cut_at(80), filled_to(72)):
            cause, *rest = explain(wrap(logged + SYMPTOM)).results
            assert cause.check == fault.check, wrap(logged)
            assert {result.caused_by for result in rest if result.check == "vllm.engine_dead"} == {
                cause.key
            }


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.check)
def test_a_family_advises_on_an_error_that_is_quoted_and_not_named(family):
    summary, fix = family.words(next(family.matches(family.example)))
    cause, symptom = explain(f"{family.example}\n{SYMPTOM}").results
    assert (cause.check, cause.fix, symptom.caused_by) == ("vllm.error", fix, cause.key)
    assert cause.summary.endswith(f"“{family.example}” {summary}")


@pytest.mark.parametrize(
    "fault", [fault for fault in FAULTS if fault.role != "slowdown"], ids=lambda f: f.check
)
def test_no_row_fails_a_server_that_warned_of_it_and_then_started(fault):
    warned = "".join(
        f"WARNING 03-02 10:00:00 [core.py:7] {line}\n" for line in fault.example.split("\n")
    )
    assert explain(warned + READY).verdict != "fail"


@pytest.mark.parametrize(
    "line",
    [
        "Hunk #1 FAILED at 648.",
        (
            "error: patch failed: a.py:4\nerror: a.py: patch does not apply\n- PR #1 can't be"
            " applied, skipping"
        ),
        "[2026-03-02 10:00:00] Raylet is terminated. Termination is graceful.",
    ],
)
def test_a_server_that_starts_after_a_harmless_line_passes(line):
    assert explain(f"{line}\n{READY}").verdict == "pass"


def test_every_row_has_a_source_and_every_problem_a_fix():
    assert [
        fault.check for fault in FAULTS if not re.match(r"https://\S+$|Provoked ", fault.source)
    ] == []
    assert [fault.check for fault in FAULTS if not fault.fix and fault.status != "info"] == []


def test_no_pattern_can_run_past_the_end_of_a_line_without_a_bound():
    """A dot and a negated class match line ends too.

    Lines are short, so this keeps the time linear.
    """
    unbounded = re.compile(r"(?:(?<!\\)\.|\[\^[^\]]*\]|\\[sWD]|\))(?:[*+]|\{\d*,\})")
    patterns = [
        re.sub(r"\[(?!\^)[^\]]*\]", "x", pattern) for fault in FAULTS for pattern in fault.patterns
    ]
    assert list(filter(unbounded.search, patterns)) == []


def test_rows_that_share_a_check_share_their_role():
    assert len({(fault.check, fault.role) for fault in FAULTS}) == len(
        {fault.check for fault in FAULTS}
    )


def test_a_short_kv_cache_is_given_in_figures():
    [result] = explain(
        "ValueError: To serve at least one request with the model's max seq len (131072),\n16.0 GiB"
        " KV cache is needed, which is larger than the available KV cache memory (12.25"
        " GiB).\nBased on the available memory, the estimated maximum model length is 100352.\n"
    ).results
    assert "3.75 GiB short" in result.summary
    assert "by at least 0.04" in result.fix and "max_model_len to 100352 or less" in result.fix
