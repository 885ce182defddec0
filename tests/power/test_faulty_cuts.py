"""Power jobs that meet a fault half way. They run in this process, so that long waits can be cut."""

import time

import pytest
from django.utils import timezone

from cluster.models.monitoring import Vitals
from cluster.models.power import SmartPlug
from tasks.demo.plugs import apis
from tasks.maintenance import pausing, rebooting
from tasks.nodes.boots import boot_of
from tasks.power import absences, outlet, shutdown
from tasks.remote import session
from tasks.remote.node import Remote
from tasks.remote.stored_nodes import target_of

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_node_that_does_not_shut_down_keeps_its_power_and_leaves_no_other_off(room, monkeypatch):
    monkeypatch.setattr(shutdown, "SILENT_WITHIN_SECONDS", 2)
    first, second = room.add("a"), room.add("b")
    monkeypatch.setattr(room.lab["a"], "shut_down", lambda: None)
    assert "a still answers" in room.run("power", action="cycle")
    assert (first.cuts, second.cuts) == (0, 1)
    assert room.lab["b"].running and absences.of_cluster(room.cluster) == {}


def test_a_lost_request_after_the_shutdown_does_not_leave_the_node_off(room, monkeypatch):
    plug, lost = room.add("a"), []

    def flaky(relay, request):
        if request.path == "/shelly" and not room.lab["a"].running and not lost:
            lost.append(request)
            raise OSError
        return apis.shelly(relay, request)

    monkeypatch.setitem(apis.APIS, "shelly", flaky)
    assert room.run("power", action="cycle") == ""
    assert lost and plug.cuts == 1 and room.lab["a"].running


def test_a_plug_that_gives_no_answer_while_it_is_off_is_not_called_stuck(room, monkeypatch):
    monkeypatch.setattr(outlet, "SWITCH_SECONDS", 2)
    plug = room.add("a")

    def silent_while_off(relay, request):
        if not relay.on:
            raise OSError
        return apis.shelly(relay, request)

    monkeypatch.setitem(apis.APIS, "shelly", silent_while_off)
    assert room.run("power", action="cycle") == ""
    assert plug.cuts == 1 and room.lab["a"].running


@pytest.mark.parametrize("kind", ["shelly", "home-assistant"])
def test_a_plug_that_stays_on_is_called_stuck(room, monkeypatch, kind):
    monkeypatch.setattr(outlet, "SWITCH_SECONDS", 0.5)
    plug = room.add("a", kind)
    SmartPlug.objects.update(off_seconds=5)
    monkeypatch.setattr(plug, "switch", lambda on, after=0: None)
    assert "did not switch off" in room.run("power", action="cycle")


def test_a_silent_node_that_returns_in_its_old_boot_was_not_cycled(room, monkeypatch):
    plug, unit = room.add("a", "tasmota"), room.lab["a"]
    node, lan = room.cluster.nodes.get(), unit.kernel.interfaces["enP7s7"]
    remote = Remote(session.session_for(target_of(node)), lambda: None, print)
    Vitals.objects.create(node=node, at=timezone.now(), boot=boot_of(remote))
    lan.up = False
    unit.server.drop_connections()
    monkeypatch.setattr(plug, "switch", lambda on, after=0: setattr(lan, "up", True))
    assert "a answers again, but has not rebooted" in room.run("power", action="cycle")
    assert "Booted and back" not in str(room.cluster.jobs.get().results)


@pytest.mark.parametrize("delay", [0, 0.8])
def test_a_tasmota_is_not_read_while_its_timer_runs(room, monkeypatch, delay):
    room.add("a", "tasmota")

    def slow_to_cut(relay, request):
        time.sleep(delay * ("backlog" in request.target.lower()))
        return apis.tasmota(relay, request)

    monkeypatch.setitem(apis.APIS, "tasmota", slow_to_cut)
    unit, switched = room.lab["a"], {}
    set_mains = unit.set_mains
    monkeypatch.setattr(
        unit, "set_mains", lambda on: (switched.update({on: time.monotonic()}), set_mains(on))
    )
    assert room.run("power", action="cycle") == ""
    assert switched[True] - switched[False] >= 1


@pytest.mark.parametrize(("has_meter", "cuts"), [(False, 0), (True, 1)])
def test_only_a_meter_shows_that_a_unit_with_firmware_waiting_is_not_writing_it(
    room, has_meter, cuts
):
    plug = room.add("a", has_meter=has_meter)
    room.lab["a"].shut_down()
    absences.note_off(room.cluster.nodes.get(), "ann", "1", "firmware")
    assert ("may be writing firmware" in room.run("power", action="on")) is not has_meter
    assert plug.cuts == cuts


def test_a_plug_that_also_feeds_something_else_is_neither_cut_nor_proven(room):
    plug = room.add("a")
    plug.other_watts = 40
    assert "feeds something else too" in room.run("prove_plug", node="a")
    assert plug.cuts == 0 and SmartPlug.objects.get().proven_at is None


def test_a_unit_that_does_not_boot_is_no_longer_off_on_purpose(room, monkeypatch):
    monkeypatch.setattr(rebooting, "RETURN_MINUTES", 0.01)
    room.add("a")
    room.lab["a"].spec.auto_boot = False
    assert "a has not come back" in room.run("power", action="cycle")
    assert absences.of_cluster(room.cluster)["a"].kind == "silent"


def test_the_node_that_runs_the_panel_is_cut_by_the_timer_and_never_shut_down_first(
    room, monkeypatch
):
    plug = room.add("a")
    monkeypatch.setattr(rebooting, "panel_nodes", lambda run, among: ["a"])
    assert room.run("power", action="cycle") == ""
    assert plug.cuts == 1 and "systemd-shutdown" not in str(room.lab["a"].last_log)
    assert room.run("power", action="off") == ""
    assert plug.on and plug.cuts == 1


def test_a_silent_node_that_answers_again_before_the_cut_keeps_its_power(room, monkeypatch):
    plug = room.add("a")
    room.lab["a"].power_off()
    monkeypatch.setattr(pausing, "drain", lambda run, nodes: room.lab["a"].power_on())
    assert room.run("power", action="cycle") == ""
    assert plug.cuts == 0 and "began to answer meanwhile" in str(room.cluster.jobs.get().results)


def test_the_node_that_runs_home_assistant_is_shut_down_after_the_others_are_cut(room, monkeypatch):
    room.add("a")
    served = room.add("b", "home-assistant")
    room.cluster.nodes.filter(name="a").update(profile={"management_address": "127.0.0.1"})
    host, cuts_by_then = room.lab["a"], []
    shut_down = host.shut_down
    monkeypatch.setattr(host, "shut_down", lambda: (cuts_by_then.append(served.cuts), shut_down()))
    assert room.run("power", action="off") == ""
    assert cuts_by_then == [1]
