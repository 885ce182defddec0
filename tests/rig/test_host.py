"""Host checks, their repairs and the collective test, on nodes with real systemd, sudo and Docker."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.rig.control import Rig
from tests.support.harness import Panel, wait_for

ENGINES = Path(__file__).parent / "engines"
TORCH = os.environ.get(
    "PATCHBAY_TEST_TORCH"
)  # a virtual environment with torch: see engines/README.md
IMPORT_STAND_IN = r"""
mkdir -p /opt/stand-in; cat >/opt/stand-in/torch.py
libraries=$(ldd /usr/bin/python3 | grep -o '/[^ ]*')
tar -ch --exclude='config-3.*' --exclude=test /opt/stand-in /usr/bin/python3 /usr/lib/python3.* $libraries |
  docker import -c 'ENV PYTHONPATH=/opt/stand-in BROKEN_RANK={broken}' - rig/stand-in
"""
MEND_STAND_IN = """
docker create --name broken rig/stand-in python3
docker commit -c 'ENV BROKEN_RANK=none' broken rig/stand-in
docker rm broken
"""
TOKEN = "hf_notARealTokenButShapedLikeOne"
BASHRC = f"""export HF_TOKEN={TOKEN}
if true; then
  export NCCL_IB_GID_INDEX=9
fi
export NCCL_DEBUG=INFO OTHER={TOKEN}
"""
FULL = ("validate", "lab", "--full", "--seconds", "1")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """One rig for all, so each test leaves it healthy."""
    rig = Rig(f"host-{os.getpid()}")
    try:
        rig.up(2, "pair")("address")
        with Panel(tmp_path_factory.mktemp("host") / "home", prefix=[*rig.prefix, "ctl"]) as panel:
            rig.enrol(panel)
            yield rig, panel
    finally:
        rig("down")


def found(panel, check, words=("validate", "lab")):
    return [
        r for r in panel.cli(*words)[1]["results"] if r["check"] == check and r["status"] != "pass"
    ]


def causes(report):
    problems = [
        r
        for r in report["results"]
        if r["status"] in ("fail", "warn", "unknown") and not r["caused_by"]
    ]
    assert report["results"][: len(problems)] == problems
    return [(r["check"], r["nodes"]) for r in problems]


def containers(rig):
    return [
        name
        for node in rig.nodes
        for name in rig.sh(node, "docker ps -a --format '{{.Names}}'").split()
    ]


def test_a_healthy_pair_passes_and_docker_sleeps_on(pair):
    rig, panel = pair
    assert panel.cli("validate", "lab")[1]["verdict"] == "pass"
    assert rig.sh(1, "systemctl is-active docker.service", check=False).strip() == "inactive"


def test_a_bad_kernel_and_an_old_driver_are_one_finding_each(pair):
    rig, panel = pair
    rig("fault", "bad-kernel", 2)
    assert causes(panel.cli("validate", "lab")[1]) == [("kernel.known", ["spark2"])]
    code, refused = panel.cli("repair", "lab", "kernel-option", "--yes")
    assert code == 2 and "update-grub is not installed" in refused["results"][0]["summary"]
    rig("fault", "kho-off", 1)
    assert panel.cli("validate", "lab")[1]["verdict"] == "pass"
    rig("fault", "driver-skew", 1)
    assert causes(panel.cli("validate", "lab")[1]) == [("skew.driver", ["spark1"])]
    rig("root", 1, "gb10-hardware", "set", "gpu_driver=580.142")


def test_stale_nccl_lines_go_and_no_token_is_kept(pair):
    rig, panel = pair
    rig.sh(1, "cat >~spark/.bashrc; chmod 640 ~spark/.bashrc", stdin=BASHRC)
    rig.sh(1, "cat >/etc/nccl.conf", stdin="NCCL_SOCKET_IFNAME=eth0\r\nNCCL_DEBUG=WARN\r\n")
    [stale] = found(panel, "nccl.settings")
    assert (stale["status"], stale["nodes"], stale["repair"]) == (
        "warn",
        ["spark1"],
        "nccl-settings",
    )
    assert panel.cli("repair", "lab", "nccl-settings", "--yes")[1]["repaired"] == ["spark1"]
    assert rig.sh(1, "bash -n ~spark/.bashrc; cat ~spark/.bashrc") == BASHRC.replace(
        "  export", "  : # export"
    )
    assert (
        rig.sh(1, "stat -c '%U %a' ~spark/.bashrc; grep -c '^# NCCL_S' /etc/nccl.conf")
        == "spark 640\n1\n"
    )
    assert not any(
        TOKEN.encode() in file.read_bytes() for file in panel.home.rglob("*") if file.is_file()
    )


def test_settings_are_mended_as_the_system_itself_then_reports(pair):
    rig, panel = pair
    rig.sh(
        2,
        "gpasswd -d spark docker; mkdir -p ~spark/.cache/huggingface/hub; touch"
        " ~spark/.cache/huggingface/hub/x",
    )
    rig.sh(2, "ln -s /etc/hostname ~spark/.cache/huggingface/link")
    rig("fault", "stale-route", 2)
    offered = {r["repair"] for r in panel.cli("validate", "lab")[1]["results"]}
    for setting in ("remove-ipc", "docker-group", "cache-owner", "stale-route"):
        assert (setting in offered) == (setting != "remove-ipc")  # no model runs as that user
        assert panel.cli("repair", "lab", setting, "--nodes", "spark2", "--yes")[1]["repaired"] == [
            "spark2"
        ]
    ask = (
        "busctl get-property org.freedesktop.login1 /org/freedesktop/login1"
        " org.freedesktop.login1.Manager RemoveIPC"
    )
    assert [rig.sh(node, ask).strip() for node in (1, 2)] == ["b true", "b false"]
    assert "docker" in rig.sh(2, "id -nG spark").split()
    assert rig.sh(2, "stat -c %U ~spark/.cache/huggingface/hub/x /etc/hostname").split() == [
        "spark",
        "root",
    ]
    assert panel.cli("validate", "lab")[1]["verdict"] == "pass"


def test_the_collective_test_leaves_no_container_when_skipped_broken_or_cancelled(pair):
    rig, panel = pair
    stand_in = (ENGINES / "stand_in_torch.py").read_text()
    rig.sh(1, IMPORT_STAND_IN.format(broken="none"), stdin=stand_in)
    assert [r["status"] for r in found(panel, "nccl.collective", FULL)] == ["skip"]

    rig.sh(2, IMPORT_STAND_IN.format(broken=1), stdin=stand_in)
    [broken] = found(panel, "nccl.collective", FULL)
    assert (broken["status"], broken["nodes"]) == (
        "unknown",
        ["spark2"],
    ) and "libcuda.so.1" in broken["summary"]
    assert containers(rig) == []

    rig.sh(2, MEND_STAND_IN)
    rig(
        "root",
        1,
        "gb10-hardware",
        "set",
        'gpu_processes=[{"pid": 4242, "name": "VLLM::Worker", "mib": 98000}]',
    )
    [spared] = found(panel, "nccl.collective", FULL)
    assert spared["status"] == "skip" and "A model is running on spark1" in spared["summary"]
    with panel.spawn(*FULL, "--force") as command:
        line = next(line for line in command.stderr if "rank 1 has" in line)
        assert "rocep1s0f0,roceP2p1s0f0 and meets at 192.168." in line
        wait_for(lambda: len(containers(rig)) == 2)
        command.send_signal(signal.SIGINT)
        command.communicate()
    rig("root", 1, "gb10-hardware", "set", "gpu_processes=[]")
    assert (command.returncode, containers(rig)) == (2, [])


if TORCH:  # not a skip, which --no-skips would fail

    def test_real_torch_gathers_over_gloo(pair):
        rig, panel = pair
        for node in rig.nodes:
            with subprocess.Popen(
                [ENGINES / "pack-torch-image", TORCH], stdout=subprocess.PIPE
            ) as tar:
                rig.sh(node, "docker import - rig/torch", stdin=tar.stdout)
        [gathered] = found(panel, "nccl.collective", FULL)
        assert (
            gathered["status"] == "info"
            and "Over TCP (gloo) all 2 nodes connected" in gathered["summary"]
        )
        assert containers(rig) == []
