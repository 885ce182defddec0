"""A switch's revert removes its own entry last, so the entry does not prove that the revert is
still to come.
"""

import time
from types import SimpleNamespace

import pytest

from cluster.network.switches.edits import Edit
from cluster.network.switches.facts import SCHEDULER
from cluster.results import Problem
from tasks.network.switch_commit import ENTRY, SwitchChange
from tasks.remote.routeros import RouterOS
from tests.remote.test_routeros import login


@pytest.mark.parametrize("step", [SwitchChange.make, SwitchChange.confirm])
def test_nothing_is_made_or_confirmed_once_the_revert_is_due(lab, step):
    device = lab.add_switch("switch1")
    edit = Edit(
        "set",
        "interface/ethernet",
        {"default-name": "qsfp56-1-1"},
        {"l2mtu": "9000"},
        {"l2mtu": "1584"},
    )
    change = SwitchChange(
        SimpleNamespace(log=print, check=lambda: None), login(device), [edit], 600
    )
    change.arm()
    if step is SwitchChange.confirm:
        change.make()
    change.deadline = time.monotonic()
    with pytest.raises(Problem, match="reverted before"):
        step(change)
    with RouterOS(login(device)) as switch:
        assert switch.find(SCHEDULER, ENTRY)
        assert edit.holds(switch.read()) is (step is SwitchChange.confirm)
