"""Kernel lines are as grave as their makers say."""

import pytest

from cluster.validation.explain import explain
from tests.validation.explain.outputs import BOOT, READY

NIC = "mlx5_core 0000:01:00.0: poll_health:800:(pid 0): "
REFUSED = (
    "[ 90.1] NVRM: nvCheckOkFailedNoLog: Check failed: Out of memory [NV_ERR_NO_MEMORY]"
    " (0x00000051)\n"
)


def xid(code, rest="pid=7, name=python3, Ch 00000008"):
    return f"NVRM: Xid (PCI:000f:01:00): {code}, {rest}"


@pytest.mark.parametrize(
    ("line", "verdict", "words"),
    [
        (xid(79, "GPU has fallen off the bus."), "fail", "node must be restarted"),
        (xid(119), "fail", "GSP RPC Timeout"),
        (xid(48), "fail", "must be reset"),
        (xid(74), "fail", "looked into"),
        (xid(31), "warn", "restart the program"),
        (xid(999), "warn", "not in our copy"),
        (xid(43), "pass", "needs no action"),
        (
            xid(154, "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"),
            "fail",
            "reset",
        ),
        (
            xid(154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"),
            "pass",
            "no action",
        ),
        ("NVRM: GPU 000f:01:00.0: GPU has fallen off the bus.", "fail", "fallen off the bus"),
        (
            "NVRM: GPU 000f:01:00.0: RmInitAdapter failed! (0x62:0x65:2028)",
            "fail",
            "could not start the GPU",
        ),
        (
            "NVRM: API mismatch: the client has the version 580.142",
            "fail",
            "old one is still loaded",
        ),
        (NIC + "device's health compromised - reached miss count", "fail", "health check"),
        (NIC + "Fatal error 1 detected", "fail", "health check"),
        (
            NIC + "Health issue observed, firmware internal error, severity(3) ERROR:",
            "fail",
            "health check",
        ),
        (
            NIC + "Health issue observed, Invalid EQ referenced, severity(4) WARNING:",
            "warn",
            "warning",
        ),
        (
            NIC + "ACCESS_REG(0x805) timeout. Will cause a leak of a command resource",
            "fail",
            "stopped answering",
        ),
        (
            "mlx5_core: probe of 0000:01:00.0 failed with error -110",
            "fail",
            "could not start the ConnectX-7",
        ),
        (NIC + "High temperature on sensors with bit set 0 8", "warn", "too hot"),
        (
            NIC + "Port module event[error]: module 0, Cable error, Bus stuck",
            "warn",
            "refused a cable",
        ),
        ("mlx5_core 0000:01:00.0 enp1s0f0np0: TX timeout detected", "warn", "stalled"),
        ("thermal thermal_zone0: acpitz: critical temperature reached", "fail", "overheated"),
        ("Kernel panic - not syncing: Fatal exception", "fail", "kernel crashed"),
        ("watchdog: BUG: soft lockup - CPU#3 stuck for 26s!", "fail", "locked up"),
        ("INFO: task python3:71 blocked for more than 122 seconds.", "warn", "hung"),
        ("I/O error, dev nvme0n1, sector 8 op 0x0:(READ)", "fail", "disk"),
        (
            "NVRM: nvAssertFailedNoLog: Assertion failed: odd @ kernel_gsp.c:1",
            "warn",
            "does not recognise",
        ),
        (
            "pcieport 0000:00:00.0: AER: Correctable error message received",
            "pass",
            "no known fault",
        ),
        ("ACPI Error: No handler for Region", "pass", "no known fault"),
    ],
)
def test_each_line_has_its_makers_severity(line, verdict, words):
    found = explain(f"{BOOT}[ 900.5] {line}\n")
    assert (found.verdict, any(words in result.summary for result in found.results)) == (
        verdict,
        True,
    )


def test_every_xid_is_reported_once_with_the_gravest_first():
    found = explain("\n".join(map(xid, (43, 13, 13, 79))))
    assert [(result.subject, result.status) for result in found.results] == [
        ("79", "fail"),
        ("13", "warn"),
        ("43", "info"),
    ]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (REFUSED + READY, "pass"),
        (READY + REFUSED, "pass"),
        (REFUSED + BOOT, "pass"),
        (REFUSED * 5 + BOOT, "fail"),
        (BOOT + REFUSED, "fail"),
        (REFUSED + "[ 91.0] Out of memory: Killed process 71 (python3)\n" + READY, "fail"),
    ],
    ids=range(6),
)
def test_a_refused_allocation_fails_only_if_nothing_shows_that_the_unit_went_on(text, verdict):
    assert explain(text).verdict == verdict
