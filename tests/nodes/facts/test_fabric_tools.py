"""The parsers of ethtool, perftest and the kernel log, on a GB10's own output where that is at
hand.
"""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cluster.nodes.facts.network import ethtool, perftest
from cluster.nodes.facts.system import kernel_log
from tests.support.harness import ROOT

SAMPLES = ROOT.parent / "shared/samples"


def is_late(text):
    return bool(kernel_log.late_plugs(kernel_log.parse_kernel_log(text)))


@pytest.mark.skipif(not SAMPLES.exists(), reason="../shared/samples is absent")
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("file", "parse", "expected"),
    [
        ("ethtool/up-200g", ethtool.parse_link, (True, 200000, 4, "")),
        ("ethtool/down-no-cable", ethtool.parse_link, (False, None, None, "No cable")),
        ("ethtool/speed-100g-on-switch", ethtool.parse_link, (None, 100000, None, "")),
        ("ethtool-fec/auto-none", ethtool.parse_fec, ("Auto", "None")),
        ("ethtool-fec/forced-rs", ethtool.parse_fec, ("RS", "RS")),
        ("ethtool-m/njaakk-n911-b", lambda text: ethtool.parse_module(text).is_known, True),
        ("ib_write_bw/server-duration", perftest.parse_bandwidth, 111.86),
        (
            "ib_write_bw/client-run-infinitely-a",
            perftest.parse_bandwidth,
            pytest.approx(92.57, abs=0.01),
        ),
        ("ib_write_bw/throttled-single", perftest.parse_bandwidth, 13.22),
        ("ib_write_bw/fail-wrong-gid", perftest.parse_bandwidth, None),
        ("soft-roce/mtu-switch-blackhole.client", perftest.parse_bandwidth, 0),
        ("ib_write_lat/client-rdmacm", perftest.parse_latency, 1.47),
        ("soft-roce/lat.client", perftest.parse_latency, 118.67),
        ("dmesg/healthy-boot-with-cable", is_late, False),
        ("dmesg/boot-without-cable", is_late, False),
        ("dmesg/hot-plugged", is_late, True),
    ],
)
def test_samples(file, parse, expected, ending):
    assert parse((SAMPLES / f"{file}.txt").read_text().replace("\n", ending)) == expected


def test_mebibytes_become_gigabits():
    table = (
        " #bytes #iterations BW peak[MB/sec] BW average[MB/sec] MsgRate[Mpps]\n 65536 1000 0.00"
        " 11920.93 0.19\n"
    )
    assert perftest.parse_bandwidth(table) == pytest.approx(100, abs=0.01)


def test_a_plug_is_late_once_the_nic_has_gone_to_sleep():
    plug = "[   40.0] cx7-pcie-hotplug MTKP0001:00: Cable plugin\n"
    assert not is_late(plug) and is_late(
        "[   20.0] cx7-pcie-hotplug MTKP0001:00: Cable removal\n" + plug
    )


@given(
    st.lists(
        st.sampled_from(
            ["#bytes", "BW average[Gb/sec]", "t_avg[usec]", "Speed:", "1", "²", "\n", " ", "["]
        )
    )
)
def test_scraps_give_a_figure_or_none(words):
    text = "".join(words)
    for figure in (
        perftest.parse_bandwidth(text),
        perftest.parse_latency(text),
        ethtool.parse_link(text).speed_mbps,
    ):
        assert figure is None or figure > 0
