"""Every fault of the rig is named first, with its node, cause and fix; and what is healthy passes.

One ring of three serves all. FAULT_RIG="4 switch apply discover" tries another size, layout or way
of setting up.
"""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_interface
from pathlib import Path
from typing import NamedTuple

import pytest

from tasks.agent import host
from tests.rig.control import FABRIC, PASSWORD, Rig
from tests.support.harness import Panel

SIZE, LAYOUT, *SET_UP = os.environ.get("FAULT_RIG", "3 ring address discover").split()
NAME = f"faults-{os.getpid()}"
FULL = ("--full", "--seconds", "1")
HEALTHY = "throttled=false pcie_width.1=4 gpu_driver=580.142 gid_shift=false " + " ".join(
    f"cages.{cage}.{setting}"
    for cage in (0, 1)
    for setting in ("speed=200000", "cpu_forwarded=false")
)
GOOD_KERNEL = "kernel=6.17.0-1032-nvidia cma_total_kb=131072 cma_free_kb=118528"


class Bench:
    def __init__(self, rig, panel):
        self.rig, self.panel = rig, panel
        self.cables = {name: ends for name, *ends in map(str.split, rig("cable").splitlines())}
        for node in rig.nodes:
            rig.sh(node, "cp -a /etc/netplan /root/netplan")

    def validate(self, *options):
        code, report = self.panel.cli("validate", "lab", *options)
        assert code == (report["verdict"] == "fail"), report
        return report

    def problems(self, *options):
        return [
            r
            for r in self.validate(*options)["results"]
            if r["status"] in ("fail", "warn", "unknown")
        ]

    def reset_hardware(self):
        with ThreadPoolExecutor() as pool:
            list(
                pool.map(
                    lambda node: self.rig.sh(node, f"gb10-hardware set {HEALTHY} {GOOD_KERNEL}"),
                    self.rig.nodes,
                )
            )

    def restore_network(self):
        """netplan leaves addresses and routes that it no longer knows, so those go first."""
        flush = f"for nic in {' '.join(FABRIC)}; do ip -4 address flush dev $nic; done"
        for node in self.rig.nodes:
            if self.rig.sh(node, "diff -rq /etc/netplan /root/netplan || true"):
                self.rig.sh(node, f"rm /etc/netplan/*; cp -a /root/netplan/. /etc/netplan; {flush}")
                self.rig("reboot", node)

    def replug(self):
        """Cable, then reboot, as the findings advise."""
        now = {name: ends for name, *ends in map(str.split, self.rig("cable").splitlines())}
        for name, ends in now.items():
            stray = set(ends) - set(self.cables[name])
            if stray:
                self.rig("unplug", name, *stray)
        for name, ends in self.cables.items():
            missing = set(ends) - set(now.get(name, ()))
            if missing:
                self.rig("cable", name, *missing)
        self.rig("reboot", 2)

    def pass_jumbo_frames(self):
        state = Path(os.environ.get("RIG_HOME", "/var/tmp/gb10-rig"), "rigs", NAME)
        for marker in state.glob("no-jumbo-*"):
            marker.unlink()
        self.rig("reboot", 2)


class Fault(NamedTuple):
    checks: str
    cause: str  # patterns for the summary and the fix
    fix: str
    undo: object
    full: bool = False  # nothing but a measurement reveals it


def on_spark2(script):
    return lambda bench: bench.rig.sh(2, script)


HARDWARE, NETWORK = Bench.reset_hardware, Bench.restore_network
FAULTS = {
    "pcie-x2": Fault("pcie.link", "half B .* x2", "mains", HARDWARE),
    "speed-100g": Fault("link.speed", "100G", "200G", HARDWARE),
    "bad-kernel": Fault("kernel.*", "7.0.0-1019", "kho=off", HARDWARE),
    "driver-skew": Fault(".*skew.*", "580.95.05", "(?i)update", HARDWARE),
    "throttle": Fault("bandwidth", "throttled", "Reboot spark2 with", HARDWARE, full=True),
    "cpu-forwarded": Fault("bandwidth", "packet_seq_err.*CPU", "bridge", HARDWARE, full=True),
    "firewall": Fault(
        "tcp.fabric", "firewall on spark2 ", "allow", on_spark2("nft delete table inet firewall")
    ),
    "stale-route": Fault(
        "route.peers", "stale route .* bond0", "ip route del", on_spark2("ip link delete bond0")
    ),
    "rival-netplan": Fault(
        "config.rivals",
        "98-other-tool.yaml",
        "removes the competing",
        on_spark2("rm /etc/netplan/98-*"),
    ),
    "flapping": Fault(
        "link.flaps", "dropped 2[1-9] times", "replace the cable", lambda bench: None
    ),
    "mtu-mismatch": Fault("mtu.match", "^spark2 Port . has MTU 1500", "Apply", NETWORK),
    "mtu-not-persistent": Fault("mtu.saved", "MTU 9000.*reboot", "Apply", NETWORK),
    "half-unaddressed": Fault("address.assigned", "half B .* no address", "Apply", NETWORK),
    "same-subnet": Fault("address.halves", "same subnet", "subnet of its own", NETWORK),
    "default-route": Fault("route.default", "default route", "Apply", NETWORK),
    "path-mtu": Fault("ping.jumbo", "drops jumbo frames", "MTU", Bench.pass_jumbo_frames),
    "unplugged": Fault("link.up", "unplugged at spark2", "Push it into spark2", Bench.replug),
    "miswired": Fault(
        "cables.(match|addressed_port)",
        "wrong port|other's ports",
        "(Move|Swap) .*spark2",
        Bench.replug,
    ),
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    rig = Rig(NAME)
    try:
        rig.up(int(SIZE), LAYOUT)
        with Panel(
            tmp_path_factory.mktemp("faults") / "home", redis=True, prefix=[*rig.prefix, "ctl"]
        ) as panel:
            options = ("--user", "spark", "--password-stdin", "--accept-host-keys")
            assert panel.cli("add", "lab", *rig.hosts(), *options, stdin=f"{PASSWORD}\n")[0] == 0
            if "address" in SET_UP:
                rig("address")
            if "discover" in SET_UP:
                assert panel.cli("discover", "lab")[0] == 0
            if "apply" in SET_UP:
                assert panel.cli("apply", "lab", "--yes")[0] == 0
            yield Bench(rig, panel)
    finally:
        rig("down")


def test_the_table_holds_every_fault(bench):
    listed = {line.split()[0] for line in bench.rig("faults").splitlines() if "HEALTHY" not in line}
    elsewhere = {
        "pfc-ignored",
        "cloned-keys",
        "swapped-addresses",
    }  # see test_matrix.py and test_identity.py
    assert listed == {*FAULTS, *elsewhere}


def test_a_healthy_rig_passes_cleanly_with_no_new_login(bench):
    bench.validate()  # addressing by hand may have cut a connection
    logins = bench.rig.logins()
    report = bench.validate()
    statuses = {result["check"]: result["status"] for result in report["results"]}
    assert report["verdict"] == "pass", report
    assert {
        statuses[check]
        for check in ("link.fec", "link.cable", "link.flaps", "pcie.link", "tcp.fabric")
    } == {"pass"}
    assert (statuses["cables.hotplug"], statuses["pcie.errors"]) == ("skip", "skip")
    assert bench.rig.logins() == logins


def test_a_healthy_link_is_proved_without_a_process_for_each_path(bench):
    bench.rig.sh(1, "ln -s /bin/false /usr/local/sbin/ping")
    try:
        statuses = {result["check"]: result["status"] for result in bench.validate()["results"]}
    finally:
        bench.rig.sh(1, "rm /usr/local/sbin/ping")
    assert (statuses["ping.plain"], statuses["ping.jumbo"]) == ("pass", "pass")


def test_a_lost_echo_is_not_credited_with_another_paths_reply(bench):
    calls = [("127.0.0.1", "127.0.0.1", size) for size in (1234, 9000)]
    program = f"{Path(host.__file__).read_text()}\nprint(Host().echo({calls}, 0.5))"
    lossy = "add table inet lossy; add chain inet lossy in { type filter hook input priority 0; }"
    bench.rig.sh(1, f"nft '{lossy}; add rule inet lossy in ip protocol icmp ip length 1234 drop'")
    try:
        assert bench.rig.sh(1, shlex.join(["python3", "-c", program])).strip() == "[False, True]"
    finally:
        bench.rig.sh(1, "nft delete table inet lossy")


def test_replies_that_wait_for_arp_on_one_node_do_not_silence_another(bench):
    links = bench.rig.links(1), bench.rig.links(2)
    near, far = ([ip_interface(one) for nic in FABRIC for one in own[nic][1]] for own in links)
    source, target = next(
        (one, other) for one in near for other in far if one.network == other.network
    )
    detour, ping = (
        f"{source.ip} via {source.network[-2]}",
        f"taskset -c {min(os.sched_getaffinity(0))} ping -q",
    )
    bench.rig.sh(2, f"ip route add {detour}")
    try:
        said = bench.rig.sh(
            1,
            f"! {ping} -c20 -i0.01 -W0.1 -s8972 {target.ip}; {ping} -c1 -W1 127.0.0.1",
            check=False,
        )
    finally:
        bench.rig.sh(2, f"ip route del {detour}")
    assert re.findall(r"(\d+) received", said) == ["0", "1"]


def test_a_silent_node_does_not_hide_the_others(bench):
    bench.validate()
    bench.rig("fault", "pcie-x2", 1)
    mute = (
        "add table inet mute; add chain inet mute in { type filter hook input priority 0; policy"
        " drop; }"
    )
    bench.rig("root", 2, "nft", mute)
    try:
        problems = bench.problems()
    finally:
        bench.rig.sh(2, "nft delete table inet mute")
        bench.reset_hardware()
    found = [
        (problem["check"], problem["nodes"])
        for problem in problems
        if problem["status"] != "unknown"
    ]
    assert found == [("node.reachable", ["spark2"]), ("pcie.link", ["spark1"])]


def assert_named_first(bench, name):
    fault = FAULTS[name]
    bench.rig("fault", name, 2)
    try:
        first, *others = bench.problems(*FULL if fault.full else ())
    finally:
        fault.undo(bench)
    print(first, *others, sep="\n")
    assert first["status"] in ("warn", "fail") and re.fullmatch(fault.checks, first["check"])
    assert "spark2" in first["nodes"]
    assert re.search(fault.cause, first["summary"]) and re.search(fault.fix, first["fix"])
    assert [other for other in others if other["caused_by"] != first["key"]] == []


@pytest.mark.parametrize("name", [name for name in FAULTS if FAULTS[name].full])
def test_a_slow_link_is_named_first_and_stays_on_record(bench, name):
    """Full runs are dear, so each also shows that the slow link before it has recovered."""
    assert_named_first(bench, name)
    assert [problem["check"] for problem in bench.problems()] == ["bandwidth.recorded"]


def test_a_full_run_clears_a_slow_link_and_passes_what_only_looks_wrong(bench):
    bench.rig("fault", "gid-shift")
    bench.rig("fault", "kho-off")
    report = bench.validate(*FULL)
    bench.reset_hardware()
    bench.rig.sh(2, "gb10-hardware set kernel_options=ro")
    assert report["verdict"] == "pass", report
    assert min(row["gbps"] for row in report["bandwidth"]) > 184
    assert {row["latency_us"] for row in report["bandwidth"]} - {None} <= {1.47, 2.6}


@pytest.mark.parametrize("name", [name for name in FAULTS if not FAULTS[name].full])
def test_a_fault_is_named_first(bench, name):
    assert_named_first(bench, name)
