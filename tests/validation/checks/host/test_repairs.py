"""Stale NCCL settings are found with the real grep, and mended."""

import subprocess

import pytest

from cluster.nodes.facts.system import nccl_exports
from cluster.results import Problem
from cluster.validation.checks.host import nccl
from cluster.validation.checks.repairs import EARLYOOM_FILE, SETTINGS
from tests.validation.checks.host.hosts import HOME, cabled, unit


def holding(path, text):
    path.write_bytes(text.encode())
    out = subprocess.run(nccl_exports.command([str(path)]), capture_output=True).stdout.decode()
    return unit("a", said={nccl_exports.COMMAND: out.replace("\r", "\n")})


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("export NCCL_IB_GID_INDEX=5", "warn"),
        ("export NCCL_IB_GID_INDEX=", "warn"),
        ("export NCCL_IB_GID_INDEX='3'\r", "info"),
        ("export NCCL_IB_GID_INDEX=-1", "pass"),
        ("export NCCL_IB_GID_INDEX=$(show_gids | tail -1)", "pass"),
        ("export NCCL_IB_GID_INDEX=`cat /x`", "pass"),
        ("# export NCCL_IB_GID_INDEX=5", "pass"),
        ("NCCL_IB_DISABLE=1 python train.py", "pass"),
        ("\texport NCCL_DEBUG=INFO NCCL_IB_DISABLE=1", "warn"),
        ("export NCCL_IB_HCA=mlx5_0", "warn"),
        ("export NCCL_IB_HCA=rocep1s0f0:1", "warn"),
        ('export NCCL_IB_HCA="=rocep1s0f0:1,roceP2p1s0f0:1"', "pass"),
        ("export NCCL_IB_HCA=roce", "pass"),
        ("export NCCL_SOCKET_IFNAME=^docker,lo", "pass"),
        ("export GLOO_SOCKET_IFNAME=enp1s0f1np1", "warn"),
        ("export VLLM_HOST_IP=10.9.0.7", "warn"),
        ("export VLLM_HOST_IP=10.9.0.1", "pass"),
        ("export NCCL_IB_USE_INLINE=1", "warn"),
    ],
)
def test_a_setting_is_judged_against_the_node(tmp_path, line, status):
    node = holding(tmp_path / ".bashrc", f"{line}\n")
    assert [result.status for result in nccl.settings.results(cabled(node))] == [status]


@pytest.mark.parametrize(
    "rest", [" HF_TOKEN=secret", "; export HF_TOKEN=secret", " # secret", " NCCL_DEBUG=INFO"]
)
def test_the_rest_of_a_line_stays_on_the_node_and_is_never_taken_out(tmp_path, rest):
    path, text = tmp_path / ".profile", f"export NCCL_NET=Socket{rest}\n"
    node = holding(path, text)
    assert "secret" not in str(node.raw)
    with pytest.raises(Problem, match=r"line 1 of .* holds more"):
        SETTINGS["nccl-settings"].plan(node, cabled(node), {str(path): text})


def test_a_preview_shows_no_other_line_and_the_file_keeps_its_line_ends(tmp_path):
    path, text = tmp_path / "nccl.conf", "A=secret\r\nNCCL_IB_DISABLE=1\r\nB=secret"
    node = holding(path, text)
    mend = SETTINGS["nccl-settings"].plan(node, cabled(node), {str(path): text})
    assert mend.after == {str(path): text.replace("NCCL", "# NCCL")}
    assert "secret" not in str(mend.describe())


@pytest.mark.parametrize(
    ("written", "running", "wanted"),
    [
        ('"-r 3600"', "-r 3600", '"-m 2 -r 3600"'),
        (
            "\"-m 15,10 --avoid '(^|/)sshd$'\"",
            "-m 15,10 --avoid (^|/)sshd$",
            "\"-m 2 --avoid '(^|/)sshd$'\"",
        ),
        ("-M20000000", "-M20000000", '"-m 2"'),
        ('"-r 3600"', "-m 20", None),
    ],
)
def test_earlyoom_keeps_its_other_options(written, running, wanted):
    node = unit("a", said={"earlyoom": f"812 /usr/bin/earlyoom {running}"})
    files = {EARLYOOM_FILE: f"# options\nEARLYOOM_ARGS={written}\n"}
    if wanted:
        after = SETTINGS["earlyoom"].plan(node, cabled(node), files).after
        assert after == {EARLYOOM_FILE: f"# options\nEARLYOOM_ARGS={wanted}\n"}
    else:
        with pytest.raises(Problem, match="does not take its limit"):
            SETTINGS["earlyoom"].plan(node, cabled(node), files)


@pytest.mark.parametrize("target", ["/mnt", "/usr/local", "/etc/ssh", "/var/lib", "/run/sshd"])
def test_no_system_folder_is_given_to_the_login_user(target):
    node = unit("a", said={"root's files": "x"})
    node.raw.links[f"{HOME}/.triton"] = target
    with pytest.raises(Problem, match="may hold more than the cache"):
        SETTINGS["cache-owner"].plan(node, cabled(node), {})
    node.raw.links[f"{HOME}/.triton"] = "/var/lib/triton"
    assert SETTINGS["cache-owner"].plan(node, cabled(node), {}).commands[0][-1] == "/var/lib/triton"
