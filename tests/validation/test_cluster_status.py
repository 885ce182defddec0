import pytest
from django.utils import timezone

from cluster.models.jobs import last_validation
from cluster.models.monitoring import Vitals
from cluster.models.validation import ValidationSnapshot
from cluster.network.wiring import HALVES, Cable, End, Wiring
from cluster.results import Result
from cluster.validation.history.snapshot import Snapshot
from tasks.monitoring.status.cluster_status import ClusterStatus


def give_addresses(cluster):
    rows = [
        {
            "node": half.node,
            "port": half.port,
            "half": side,
            "address": f"10.{cable}.{index}.{host}",
        }
        for cable, segment in enumerate(cluster.wiring().segments)
        for index, side in enumerate(HALVES)
        for host, half in enumerate(segment.halves(side), 1)
    ]
    cluster.address_plans.create(plan={"addresses": rows})


def validate(cluster, *faults, **output):
    results = [*faults, Result("link.up", "pass", cluster.wiring().nodes, "Up.")]
    state, verdict = ("failed", "fail") if faults else ("passed", "pass")
    fields = {"results": [result.to_json() for result in results], "output": output}
    cluster.jobs.create(kind="validate", state=state, verdict=verdict, **fields)


def test_the_wizard_resumes_where_the_stored_state_ends(owner, ring):
    def resumed():
        return owner.get("/clusters/lab/setup")["Location"].rpartition("/")[2]

    assert resumed() == "network"
    ring.jobs.create(kind="preview", state="passed")
    assert resumed() == "apply"
    give_addresses(ring)
    assert resumed() == "validate"
    validate(ring)
    assert resumed() == "launch"

    a, b, c = ring.wiring().nodes
    turned = (Cable(End(a, 1), End(b, 1)), Cable(End(a, 0), End(c, 0)), Cable(End(b, 0), End(c, 1)))
    ring.set_wiring(Wiring((a, b, c), turned))  # the same ports, but the addresses no longer meet
    assert resumed() == "network"
    ring.nodes.create(name="spark4", number=4, machine="4")
    assert resumed() == "cables"


def test_a_verdict_older_than_a_change_is_out_of_date(owner, ring):
    validate(ring)
    page = owner.get("/clusters/lab/").text
    assert "Out of date" not in page and 'class="cable pass"' in page
    ring.mark_changed()
    page = owner.get("/clusters/lab/").text
    assert (
        "Out of date" in page
        and 'class="cable pass"' not in page
        and "<h2>Was healthy</h2>" in page
    )


def test_a_quick_pass_does_not_paint_a_slow_cable_green(ring):
    slow = {"from": "spark1", "from_port": 0, "to": "spark2", "to_port": 1, "gbps": 13.0}
    validate(
        ring,
        Result("bandwidth", "fail", ("spark1",), "Slow.", ends=("spark1:0",)),
        bandwidth=[slow],
    )
    validate(
        ring, Result("bandwidth.recorded", "warn", ("spark1",), "It was slow.", ends=("spark1:0",))
    )
    shown = [(mark.state, mark.label) for mark in ClusterStatus(ring).marks.values()]
    assert shown == [("warn", "13 Gb/s"), ("pass", "Passed"), ("pass", "Passed")]
    ring.mark_changed()
    assert [mark.state == "warn" for mark in ClusterStatus(ring).marks.values()] == [
        True,
        False,
        False,
    ]


SPEEDS = [
    {"from": f"spark{near}", "from_port": 0, "to": f"spark{far}", "to_port": 1, "gbps": 196.0}
    for near, far in ("12", "23", "31")
]


def speeds_by_node(ring):
    return {
        "".join(sorted(end.node[-1] for end in c.ends)): mark.gbps
        for c, mark in ClusterStatus(ring).marks.items()
    }


def watcher_sees(ring, name, trouble="", dark=None):
    values = {} if trouble else {"ports": [{"port": port, "link": port != dark} for port in (0, 1)]}
    Vitals.objects.create(
        node=ring.nodes.get(name=name), at=timezone.now(), trouble=trouble, values=values
    )


@pytest.mark.parametrize("seen_by", ["the watcher", "a validation", "a validation before a change"])
def test_the_cables_of_a_node_without_power_show_no_speed(ring, seen_by):
    ring.seen = ring.wiring().to_json()
    validate(ring, bandwidth=SPEEDS)
    if seen_by == "the watcher":
        watcher_sees(ring, "spark3", "It is unreachable.")
    else:
        validate(ring, Result("node.reachable", "fail", ("spark3",), "It is unreachable."))
    if "change" in seen_by:
        ring.mark_changed()
    assert speeds_by_node(ring) == {"12": 196, "13": None, "23": None}


def test_a_cable_pulled_during_a_long_job_ends_the_all_clear(ring):
    ring.seen = ring.wiring().to_json()
    validate(ring, bandwidth=SPEEDS)
    ring.jobs.create(kind="download", state="running")
    watcher_sees(ring, "spark1", dark=0)
    cluster_status = ClusterStatus(ring)
    assert cluster_status.headline == "Was healthy"
    assert cluster_status.stale_reasons == [
        "The cable from spark1 Port 0 to spark2 Port 1 lost its link"
    ]
    assert speeds_by_node(ring) == {"12": None, "13": 196, "23": 196}
    validate(ring)  # it knows better than an earlier look
    assert ClusterStatus(ring).headline == "Healthy"


def test_the_report_of_a_ring_with_a_node_off_is_still_of_a_ring(owner, ring):
    validate(ring, Result("node.reachable", "fail", ("spark3",), "It is unreachable."))
    wiring = ring.wiring()
    seen = Wiring(wiring.nodes, (wiring.cables[0], Cable(End("spark1", 1))))
    ValidationSnapshot.objects.create(
        job=last_validation(ring), snapshot=Snapshot(seen, {}).to_json()
    )
    report = owner.get("/api/v1/clusters/lab/report").json()
    assert (report["topology"], len(report["cables"])) == ("ring", 3)


def test_deleting_runs_never_brings_back_a_better_verdict_or_speed(owner, ring):
    def deletes(job):
        return (
            owner.post(f"/jobs/{job.pk}/delete").status_code == 302
            and not ring.jobs.filter(pk=job.pk).exists()
        )

    validate(ring, bandwidth=SPEEDS)
    validate(
        ring,
        Result("bandwidth", "fail", ("spark1",), "Slow."),
        bandwidth=[SPEEDS[0] | {"gbps": 13.0}],
    )
    validate(ring, Result("bandwidth.recorded", "fail", ("spark1",), "It was slow."))
    ring.jobs.create(kind="validate", state="errored", verdict="error")
    errored, quick, slow, healthy = ring.jobs.all()
    assert [deletes(job) for job in (errored, quick, slow, healthy)] == [False, False, False, True]
    validate(ring, bandwidth=SPEEDS)
    assert all(deletes(job) for job in (errored, quick, slow))


def test_a_new_watch_does_not_hide_a_reboot_that_went_wrong(owner, ring):
    refusal = Result("node.reach", "fail", ("spark1",), "spark1 did not come back.")
    ring.jobs.create(kind="reboot", state="errored", results=[refusal.to_json()])
    ring.jobs.create(kind="watch", state="running")
    assert refusal.summary in owner.get("/clusters/lab/setup/cables").text


def test_a_plan_is_in_force_only_while_the_nodes_are_seen_to_have_it(owner, ring):
    def seen_with(addresses, when):
        ring.nodes.filter(name="spark3").update(profile={"addresses": addresses}, seen_at=when)
        return [step.ticked for step in ClusterStatus(ring).steps[2:4]]

    before = timezone.now()
    give_addresses(ring)
    assert seen_with({"0A": []}, before) == [True, True]  # the apply knows better
    held = {
        f"{half.port}{half.side}": [str(address)]
        for half, address in ring.plan().on("spark3").items()
    }
    assert seen_with(held, timezone.now()) == [True, True]
    assert seen_with(held | {"0A": []}, timezone.now()) == [False, False]
    for path in ("setup/apply", "network"):
        page = owner.get(f"/clusters/lab/{path}").text
        assert "spark3 did not have the plan" in page and "in force" not in page.lower()


def test_a_removed_node_is_not_listed_and_the_other_cables_stay_real(owner, ring):
    give_addresses(ring)
    ring.address_plans.update(change="1", changed_nodes=list(ring.wiring().nodes))
    ring.seen = ring.wiring().to_json()
    ring.save()
    ring.nodes.get(name="spark3").forget()
    page = owner.get("/clusters/lab/network").text
    assert "spark3" not in page and "that spark1 and spark2 had" in page
    assert "still addresses spark1 Port 1 and spark2 Port 0" in page
    assert [mark.state for mark in ClusterStatus(ring).marks.values()] == ["unchecked"]
