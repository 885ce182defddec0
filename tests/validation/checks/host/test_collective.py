import json
from pathlib import Path

import pytest

from cluster.nodes.facts.system.nccl_tests import parse_report
from cluster.results import Result
from cluster.validation.checks.host.collective import MARK, RankLog, assess, judge_ranks
from cluster.validation.checks.judge import mark_collective_cause
from cluster.validation.collective_test import candidates, size_for

SAMPLES = Path(__file__).parents[5] / "shared/samples/nccl-tests"
GIB = 1 << 30


def log(*lines, **said):
    made = RankLog(ended_alone=bool(lines))
    for line in (*([MARK + json.dumps(said)] if said else []), *lines):
        made.note(line)
    return made


def done(busbw, **more):
    return log(
        **{"stage": "done", "backend": "nccl", "asked": 4 * GIB, "busbw": busbw, "intact": True}
        | more
    )


@pytest.mark.parametrize(
    ("busbw", "ring", "status", "words"),
    [
        (22.1, False, "pass", "22.1 GB/s"),
        (16, False, "warn", "Firmware"),
        (13.5, False, "warn", "one half"),
        (13.5, True, "pass", "13.5"),
        (2.8, True, "fail", "throttled"),
    ],
)
def test_the_slowest_rank_is_judged(busbw, ring, status, words):
    result = judge_ranks("img", {"a": done(24), "b": done(busbw)}, ring)
    assert result.status == status and words in result.summary


def test_wrong_data_fails_and_gloo_is_never_a_pass():
    assert judge_ranks("img", {"a": done(22), "b": done(22, intact=False)}, False).nodes == ("b",)
    gloo = done(50, backend="gloo", cuda_build=True, has_nccl=False)
    result = judge_ranks("img", {"a": gloo}, False)
    assert result.status == "info" and "cannot use the GPU on a" in result.summary


def test_a_break_quotes_nccl_from_the_rank_that_ended_first():
    first = log(
        "noise",
        "NCCL WARN ibv_modify_qp failed with 110",
        "DistBackendError: x",
        "bye",
        stage="gathering",
    )
    logs = {"a": log(stage="gathering"), "b": first}
    assert judge_ranks("img", logs, False).summary.endswith(
        "on b: NCCL WARN ibv_modify_qp failed with 110"
    )
    assert [judge_ranks("img", logs, ring).status for ring in (False, True)] == ["fail", "warn"]


def test_a_slow_gather_folds_under_a_slow_cable_but_not_under_a_full_disk():
    slow = judge_ranks("img", {"a": done(2.8)}, False)
    disk, cable = (Result(check, "fail", ("a",), "") for check in ("disk.free", "bandwidth"))
    assert [
        mark_collective_cause(slow, others).caused_by for others in ([disk], [disk, cable])
    ] == [
        "",
        "bandwidth@a",
    ]


def test_the_size_follows_free_memory():
    assert [size_for(free * GIB) / GIB for free in (0, 3, 4, 20, 118)] == [0, 0, 0.5, 2, 4]


def test_only_images_on_every_node_are_candidates_and_likely_ones_come_first():
    a = "sha256:1\tnginx:1\nsha256:2\tmine:latest\nsha256:3\tvllm:a\nsha256:4\tonly:here\nsha256:5\t<none>:<none>\n"
    b = "sha256:1\tnginx:1\nsha256:2\trenamed:1\nsha256:9\tvllm:a\nsha256:5\t<none>:<none>\n"
    found = candidates({"a": a, "b": b}, ["mine"])
    assert list(found) == ["mine:latest", "vllm:a", "nginx:1"]
    assert found["vllm:a"] == {"a": "sha256:3", "b": "sha256:9"}


@pytest.mark.skipif(not SAMPLES.exists(), reason="the shared samples are absent")
@pytest.mark.parametrize(
    ("name", "rows", "average", "status"),
    [
        ("healthy-noise", 3, 21.4033, "pass"),
        ("sweep", 6, 22.1205, "pass"),
        ("throttled", 3, 2.82151, "fail"),
    ],
)
def test_real_runs_are_judged_rightly_at_every_size(name, rows, average, status):
    report = parse_report((SAMPLES / f"all_gather-{name}.txt").read_text())
    assert (report.ranks, len(report.rows), report.average, report.wrong) == (2, rows, average, 0)
    assert {assess(row.busbw, row.size)[0] for row in report.rows} == {status}
