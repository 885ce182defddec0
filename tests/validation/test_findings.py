from cluster.results import Result
from web.validation.findings import arrange


def fault(check, caused_by=""):
    return Result(check, "fail", ("a",), check, caused_by=caused_by and f"{caused_by}@a")


def outline(*results):
    return {
        f.result.check: [result.check for result in f.consequences]
        for f in arrange(results).problems
    }


def test_consequences_fold_under_their_first_cause():
    results = (
        fault("ping", "address"),
        fault("address", "link"),
        fault("link"),
        Result("mtu", "pass", ("a",), ""),
    )
    assert outline(*results) == {"link": ["ping", "address"]}
    assert arrange(results).passes == [results[-1]]


def test_no_fault_is_lost_when_its_cause_is_absent_or_circular():
    assert outline(fault("ping", "link"), fault("x", "y"), fault("y", "x")) == {
        "ping": [],
        "x": [],
        "y": [],
    }


def test_one_reboot_is_offered_for_several_findings_that_ask_for_one():
    a, b, both = (
        Result("slow", "fail", tuple(nodes), "", repair="reboot") for nodes in ("a", "b", "ab")
    )
    assert arrange([a, b, fault("mtu")]).to_reboot == ["a", "b"]
    assert arrange([a]).to_reboot == arrange([a, both]).to_reboot == arrange([]).to_reboot == []
