"""The client, the traps and their edits against the stand-in's real HTTPS, with no panel."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cluster.network.switches import change, misconfigurations
from cluster.network.switches.edits import Edit, undoing
from cluster.network.switches.facts import BRIDGES, MONITOR, SwitchFacts, gbps
from cluster.network.switches.port_discovery import updated_switching
from cluster.network.switches.script import planned_commands
from cluster.network.switches.survey import Survey
from cluster.network.switches.switching import Switching, standard_switching
from cluster.network.wiring import End, Socket, Trunk
from cluster.results import Problem
from tasks.demo.lab import Lab
from tasks.demo.network import hotplug, wires
from tasks.demo.routeros.switch_faults import SWITCH_FAULTS, inject
from tasks.demo.state.lab import Station
from tasks.demo.state.switch_network import Jack
from tasks.remote.routeros import Login, RouterOS, UnknownCertificate, Unreachable
from tests.support.by_hand import change_certificate

PLANNED = standard_switching([End(f"n{number}", 0) for number in range(1, 7)], 2)
FIRST_LEG = "[find default-name=qsfp56-dd-1-1]"


def login(device):
    return Login(
        device.name,
        "127.0.0.1",
        device.server.port,
        "admin",
        device.server.fingerprint,
        "switch-demo",
    )


def look(lab, stored=PLANNED):
    read = {}
    for name, device in lab.switches.items():
        with RouterOS(login(device)) as switch:
            read[name] = switch.read()
    interfaces = [
        (name, one) for name, unit in lab.units.items() for one in unit.kernel.interfaces.values()
    ]
    owners = {one.mac: End(name, one.function.port) for name, one in interfaces if one.function}
    unlinked = tuple(name for name, unit in lab.units.items() if not wires.is_linked(unit, 0))
    return Survey(updated_switching(stored, read, owners), read, unlinked)


def make(lab, changes):
    for name, edits in changes.items():
        with RouterOS(login(lab.switches[name])) as switch:
            for edit in edits:
                switch.make(edit)


def checks(survey):
    return {result.check for result in misconfigurations.results(survey)}


def across(lab, near="n1", far="n5"):
    return wires.crossing(
        *(Station(lab[n], lab[n].kernel.interfaces["enp1s0f0np0"]) for n in (near, far))
    )


@pytest.fixture
def room(lab):
    """Set up by the commands that the planner hands out."""
    for number in range(1, 7):
        lab.add(f"n{number}", renderer="NetworkManager")
    lab.wire("two-switches")
    for name, device in lab.switches.items():
        device.run(planned_commands(PLANNED, name))
    return lab


def test_the_planned_commands_leave_nothing_to_mend_and_the_ports_are_learnt_as_planned(room):
    survey = look(room, Switching(PLANNED.switches))
    assert (survey.switching, checks(survey), change.changes(survey)) == (PLANNED, set(), {})
    assert across(room).links == (("switch1", "switch2"),)
    for name, device in room.switches.items():
        device.run(planned_commands(PLANNED, name, lossless=True))
    assert change.changes(look(room), True) == {} and across(room).pfc and across(room).ecn


EXPECTED = {
    "breakout": ("switch.link", None),
    "l2mtu": ("switch.l2mtu", None),
    "rstp": ("switch.rstp", 4.47),
    "second-bridge": ("switch.offload", 4.85),
    "shaper": ("switch.shaper", 100),
    "leg-100g": ("switch.speed", None),
    "fec-off": ("switch.fec", None),
}


@pytest.mark.parametrize("trap", SWITCH_FAULTS)
def test_a_trap_is_named_mended_and_brought_back_by_the_revert_script(room, trap):
    inject(list(room.switches.values()), trap)
    check, rate = EXPECTED[trap]
    assert checks(look(room)) == {check} and rate in (None, across(room).gbps)
    changes = change.changes(look(room))
    make(room, changes)
    assert checks(look(room)) == set() and across(room).gbps > 200
    for name, edits in changes.items():
        room.switches[name].run(change.revert_script(edits))
    assert change.changes(look(room)) == changes


def test_the_planned_commands_set_the_breakouts_while_only_the_link_is_known(room):
    for name, device in room.switches.items():
        inject([device], "breakout")
        device.run(planned_commands(replace(PLANNED, seats={}), name))
    assert look(room).unlinked == ()


def test_the_revert_script_works_after_any_number_of_the_edits(room):
    device = room.switches["switch2"]
    for trap in ("rstp", "l2mtu", "second-bridge", "shaper"):
        inject([device], trap)
    edits = change.changes(look(room), True)["switch2"]
    for count in range(0, len(edits) + 1, 3):
        device.run(change.commands(edits[:count]) + change.revert_script(edits))
        assert change.changes(look(room), True)["switch2"] == edits


@pytest.mark.parametrize(("version", "rate"), [("7.22.1", 0), ("7.23", 0), ("7.25", 200)])
def test_lossless_suits_the_version_and_comes_off_again(room, version, rate):
    for device in room.switches.values():
        device.make.version = version
    make(room, change.changes(look(room), True))
    survey = look(room)
    facts = survey.switches["switch1"]
    assert facts.lossless("qsfp56-dd-1-1") == ((3,), True, True, (0, 26))
    limit = gbps(facts.ports["qsfp56-dd-1-1"].qos.get("egress-rate-queue3", ""))
    assert (limit, change.changes(survey, True)) == (rate, {})
    make(room, off := change.changes(survey, False))
    assert not across(room).pfc and "patchbay" not in str(room.switches["switch1"].menus)
    room.switches["switch1"].run(change.commands(undoing(off["switch1"])))
    assert "switch1" not in change.changes(look(room), True)


def test_lossless_is_refused_on_an_old_routeros(room):
    room.switches["switch1"].make.version = "7.16"
    with pytest.raises(Problem, match=r"switch1 runs RouterOS 7\.16"):
        change.changes(look(room), True)


def test_renamed_ports_are_found_by_their_factory_names(room):
    device = room.switches["switch1"]
    device.run(f'/interface ethernet set {FIRST_LEG} name="rack \\24a" l2mtu=1584 mtu=1500')
    device.run('/interface bridge port remove [find interface="rack \\24a"]')
    survey = look(room)
    assert (
        checks(survey) == {"switch.l2mtu", "switch.bridge"}
        and "rack $a (n1)" in misconfigurations.results(survey)[0].summary
    )
    device.run(change.commands(change.changes(survey)["switch1"]))
    assert checks(look(room)) == set()


def test_a_port_that_leads_to_a_stranger_is_left_alone(room):
    room.add("nas", renderer="NetworkManager")
    room.plug("nas:0", "switch2 qsfp56-1-1", throttle=False)
    stale = replace(PLANNED, seats=PLANNED.seats | {End("n1", 1): Socket("switch2", "qsfp56-1-1")})
    read, owners = look(room).switches, {"02:5a:10:00:01:04": End("n1", 1)}
    survey = Survey(updated_switching(stale, read, owners), read)
    assert survey.switching == PLANNED and change.changes(survey) == {}


@pytest.mark.parametrize("stored", [PLANNED, Switching(PLANNED.switches)])
def test_a_breakout_that_claims_a_link_which_no_node_sees_is_forced(room, stored):
    inject([room.switches["switch2"]], "breakout")
    survey = look(room, stored)
    menus = survey.switches["switch2"].menus
    next(row for row in menus[MONITOR] if row["name"] == "qsfp56-dd-1-1").update(
        status="link-ok", rate="400Gbps"
    )
    survey = replace(survey, switches={**survey.switches, "switch2": SwitchFacts("switch2", menus)})
    assert checks(survey) == {"switch.link"}
    make(room, change.changes(survey))
    assert look(room).unlinked == ()


def test_a_lone_node_behind_an_unread_switch_is_not_put_on_the_link(room):
    room.unplug("n6:0")
    read = {"switch1": look(room).switches["switch1"]}
    assert updated_switching(PLANNED, read, {"02:5a:10:00:05:03": End("n5", 0)}) == PLANNED


def test_a_link_that_has_moved_is_not_missed_in_its_old_ports(room):
    room.trunks.pop()
    hotplug.notice_cables(room)
    assert checks(look(room)) == {"switch.trunk"}
    room.join("switch1 qsfp56-1-1", "switch2 qsfp56-1-1")
    make(room, change.changes(look(room)))
    survey = look(room)
    assert ([trunk.a.port for trunk in survey.switching.links], checks(survey)) == (
        ["qsfp56-1-1"],
        set(),
    )


def test_without_serials_the_bridges_tell_the_link(room):
    room.trunks[0].serial = ""
    link = Trunk(Socket("switch1", "qsfp56-2-1"), Socket("switch2", "qsfp56-2-1"))
    assert look(room, Switching(PLANNED.switches)).switching.links == (link,)
    inject([room.switches["switch2"]], "rstp")
    assert checks(look(room, Switching(PLANNED.switches))) == {"switch.rstp"}


def test_spanning_tree_is_turned_on_before_a_link_that_would_loop_comes_up(room):
    room.switches["switch1"].run(
        "/interface ethernet set [find default-name=qsfp56-2-1] auto-negotiation=yes\n"
        "/interface bridge set [find name=bridge] protocol-mode=none"
    )
    first, *_, last = change.changes(look(room))["switch1"]
    assert (first.values, last.where) == ({"protocol-mode": "rstp"}, {"default-name": "qsfp56-2-1"})


def test_a_fault_that_no_setting_mends_offers_no_repair(room):
    room.switches["switch2"].run(
        "/interface ethernet set [find default-name=qsfp56-2-1] disabled=yes"
    )
    survey = look(room)
    (result,) = misconfigurations.results(
        replace(survey, switches={"switch1": survey.switches["switch1"]})
    )
    assert (result.check, result.repair) == ("switch.trunk", "") and "Reseat" in result.fix


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\n"), min_size=1, max_size=20))
def test_any_name_stays_a_name_in_a_script(lab, name):
    device = lab.switches.get("s") or lab.add_switch("s")
    edit = Edit("add", BRIDGES, {"name": f"[{name}"})
    device.run(edit.command)
    assert [row["name"] for row in device.menus[BRIDGES]] == ["bridge", f"[{name}"]
    device.run(change.revert_script([edit]))
    assert len(device.menus[BRIDGES]) == 1


def test_the_pin_is_checked_on_every_connection(lab):
    device = lab.add_switch("s")
    with RouterOS(login(device)) as switch:
        switch.read()
    change_certificate(device)
    device.requests.clear()
    with pytest.raises(UnknownCertificate) as refusal:
        switch.read()
    assert (refusal.value.offered, device.requests) == (device.server.fingerprint, [])


def test_refusals_name_their_cause(lab):
    device = lab.add_switch("s")
    with (
        RouterOS(replace(login(device), password="wrong")) as switch,
        pytest.raises(Problem, match="refused the login"),
    ):
        switch.read()
    with (
        RouterOS(replace(login(device), port=lab.add("n").port)) as switch,
        pytest.raises(Unreachable, match="HTTPS"),
    ):
        switch.read()
    with (
        RouterOS(login(device)) as switch,
        pytest.raises(Problem, match="unknown parameter colour"),
    ):
        switch.make(Edit("set", BRIDGES, {"name": "bridge"}, {"colour": "red"}))


def test_a_switch_keeps_its_settings_and_certificate_across_a_restart(room):
    before = {
        name: (device.server.fingerprint, device.menus) for name, device in room.switches.items()
    }
    room.close()
    with Lab(room.folder) as again:
        assert {
            name: (device.server.fingerprint, device.menus)
            for name, device in again.switches.items()
        } == before
        assert checks(look(again)) == set()


def reach_n5(lab):
    return lab.network.crossing(Jack("switch1", "qsfp56-dd-1-1"), Jack("switch2", "qsfp56-dd-1-1"))


def on_the_lan(lab):
    return [
        cable.ends[0] for cable in lab.cables if lab.network.reaches_the_lan(Jack.of(cable.jack))
    ]


def test_a_fabric_in_a_second_bridge_stays_off_the_lan_at_every_edit(room):
    assert len(on_the_lan(room)) == 6
    inject(list(room.switches.values()), "second-bridge")
    room.switches["switch2"].run("/interface bridge set [find name=bridge] vlan-filtering=yes")
    room.switches["switch2"].run("/interface bridge vlan add bridge=bridge vlan-ids=100")
    room.switches["switch1"].run(
        "/interface bridge port set [find interface=qsfp56-dd-1-1] bridge=bridge"
    )
    changes = change.changes(look(room))
    trunks = {
        name: [e for e in edits if e.where == {"interface": "qsfp56-2-1"}]
        for name, edits in changes.items()
    }
    for name, edits in changes.items():
        for edit in (edit for edit in edits if edit not in trunks[name]):
            make(room, {name: [edit]})
            assert on_the_lan(room) in ([], ["n1:0"])  # that one was there before
    make(room, trunks)
    assert (on_the_lan(room), checks(look(room)), reach_n5(room).in_cpu) == ([], set(), False)
    assert room.switches["switch1"].member("qsfp56-dd-1-1")["pvid"] == "101"

    # As a new node's.
    room.switches["switch2"].run("/interface bridge port set [find interface=qsfp56-dd-1-1] pvid=1")
    survey = look(room)
    assert (on_the_lan(room), checks(survey), reach_n5(room)) == (["n5:0"], {"switch.vlan"}, None)
    managed_there = replace(survey, uplinks=(End("n5", 0),))
    assert (checks(managed_there), change.changes(managed_there)) == ({"switch.vlan"}, {})
    make(room, change.changes(survey))
    assert on_the_lan(room) == [] and reach_n5(room)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("/interface bridge vlan add bridge=bridge vlan-ids=20", "unused VLAN settings of switch2"),
        ("/interface bridge set [find name=fabric] vlan-filtering=yes", "several networks"),
    ],
)
def test_a_vlan_that_could_cut_something_off_is_left_to_the_owner(room, command, reason):
    inject(list(room.switches.values()), "second-bridge")
    room.switches["switch2"].run(command)
    survey = look(room)
    assert change.changes(survey) == {}
    assert [
        (reason in result.fix, result.repair) for result in misconfigurations.results(survey)
    ] == [(True, "")] * 2
