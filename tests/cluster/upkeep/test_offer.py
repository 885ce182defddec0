import json

import pytest

from cluster.facts import apt, fwupd
from cluster.facts.apt import Change
from cluster.facts.known_bad import KnownBad, shipped
from cluster.results import Result
from cluster.upkeep import procedure
from cluster.upkeep.offer import Offer

SIMULATION = """\
The following packages will be REMOVED:
  old-tool
Remv old-tool [1.0] [libfoo:arm64 ]
Inst libc6:armhf [2.39-0ubuntu8.5] (2.39-0ubuntu8.6 Ubuntu:24.04/noble-updates, Ubuntu:24.04/noble-security [armhf]) []
Inst linux-image-7.0.0-1019-nvidia (7.0.0-1019.19~24.04.1 Ubuntu:24.04/noble-updates [arm64])
Inst linux-nvidia-hwe-24.04 [6.17.0-1021.21] (7.0.0-1019.19~24.04.1 Ubuntu:24.04/noble-updates [arm64])
Remv linux-image-6.11.0-1016-nvidia [6.11.0-1016.16]
Conf libc6:armhf (2.39-0ubuntu8.6 Ubuntu:24.04/noble-updates [armhf])
Conf cut-short (1:2.0 Ubuntu:24.04/noble [all])
"""


@pytest.fixture
def offer():
    return Offer("a", apt.parse_changes(SIMULATION), unfinished=apt.parse_unfinished(SIMULATION))


def test_apts_plan_is_read(offer):
    assert offer.packages[:2] == [
        Change("old-tool", "1.0", ""),
        Change("libc6:armhf", "2.39-0ubuntu8.5", "2.39-0ubuntu8.6"),
    ]
    assert offer.contents == "5 packages (kernel 7.0.0-1019-nvidia, 2 removed) and 1 half-installed package"
    assert offer.steps == ["repair", "packages"]


@pytest.mark.parametrize(
    ("cmdline", "alone", "statuses"), [("ro", False, ["warn"]), ("ro kho=off", False, []), ("ro", True, ["info"])]
)
def test_a_bad_kernel_is_judged_as_it_would_boot(offer, cmdline, alone, statuses):
    assert [result.status for result in offer.warnings(shipped(), cmdline, alone)] == statuses


def test_a_list_that_cannot_be_read_clears_no_kernel(offer):
    broken = KnownBad(problem=Result("versions.list", "unknown", (), "Line 3 is wrong."))
    assert [result.status for result in offer.warnings(broken, "", alone=False)] == ["unknown"]


def test_fwupds_offer_is_read_behind_a_warning():
    devices = [{"Name": "EC", "Version": "1", "Releases": [{"Version": "3"}, {"Version": "2"}]}, {"Name": "Filtered"}]
    assert fwupd.parse_updates(f"WARNING: a plugin\n{json.dumps({'Devices': devices})}") == [Change("EC", "1", "3")]


@pytest.mark.parametrize("text", ["", "Failed to connect", '{"Error": {"Code": 9}}', '{"Devices": [3]}', "{"])
def test_anything_else_from_fwupd_is_no_empty_offer(text):
    with pytest.raises(ValueError):
        fwupd.parse_updates(text)


@pytest.mark.parametrize(
    ("state", "runs", "failed"),
    [("start", True, False), ("running", True, False), ("exited", False, False), ("failed", False, True)],
)
def test_the_units_state_is_read(state, runs, failed):
    unit = procedure.parse_unit(f"LoadState=loaded\nSubState={state}\nDescription=Patchbay update: firmware\n")
    assert (unit.step, unit.runs, unit.failed) == ("firmware", runs, failed)
