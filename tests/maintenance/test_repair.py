"""Repairs and acceptances through a real panel. tests/rig proves the repairs on a real system."""

import pytest

from tasks.demo.lab import Lab
from tests.support.by_hand import address_by_hand
from tests.support.harness import Panel, wait_for

CONF = "/etc/nccl.conf"

pytestmark = pytest.mark.smoke


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """One panel for all, so each test leaves the pair healthy."""
    folder = tmp_path_factory.mktemp("repair")
    with Lab(folder / "lab", pace=0.2) as lab, Panel(folder / "home") as panel:
        lab.add("a"), lab.add("b")
        lab.wire("pair")
        address_by_hand(lab)
        assert (
            panel.cli(
                "add",
                "c",
                lab.hosts(),
                "--password-stdin",
                "--accept-host-keys",
                stdin="spark-demo",
            )[0]
            == 0
        )
        assert job(panel, "discover")["verdict"] == "pass"
        yield lab, panel


def job(panel, kind, **params):
    number = panel.api(
        "POST", "jobs", json={"cluster": "c", "kind": kind, "params": params}
    ).json()["id"]
    return wait_for(
        lambda: (found := panel.api("GET", f"jobs/{number}").json())["verdict"] and found, "the job"
    )


def verdict(panel):
    return panel.api("GET", "clusters/c").json()["validation"]["verdict"]


def accept(panel, finding, reason="Testing a driver."):
    return panel.api("POST", "clusters/c/acceptances", json={"finding": finding, "reason": reason})


def test_only_the_previewed_change_is_made(pair):
    lab, panel = pair
    lab["b"].write(CONF, "NCCL_IB_DISABLE=1\n", 0o644)
    code, unasked = panel.cli("repair", "c", "nccl-settings")
    assert code == 2 and unasked["diffs"][0]["files"][0]["diff"].endswith(
        "-NCCL_IB_DISABLE=1\n+# NCCL_IB_DISABLE=1"
    )
    preview = job(panel, "repair_preview", setting="nccl-settings")
    lab["b"].write(CONF, "NCCL_IB_DISABLE=1\nNCCL_NET=Socket\n", 0o644)
    assert job(panel, "repair", preview=preview["id"])["results"][0]["fix"] == "Preview again."
    assert "#" not in lab["b"].read(CONF)
    repair = panel.cli("repair", "c", "nccl-settings", "--yes")[1]
    assert repair["repaired"] == repair["needed_on"] == ["b"]
    assert lab["b"].read(CONF) == "# NCCL_IB_DISABLE=1\n# NCCL_NET=Socket\n"
    assert job(panel, "repair_preview", setting="nccl-settings")["output"]["needed_on"] == []
    assert (
        "choose from remove-ipc"
        in panel.cli("repair", "c", "everything")[1]["results"][0]["summary"]
    )


def test_a_failed_command_takes_the_file_back(pair):
    lab, panel = pair
    lab["a"].spec.missing.append("systemctl")
    failed = job(
        panel,
        "repair",
        preview=job(panel, "repair_preview", setting="remove-ipc", nodes=["a"])["id"],
    )
    lab["a"].spec.missing.remove("systemctl")
    assert (
        failed["verdict"] == "fail"
        and "zz-patchbay.conf is as it was" in failed["results"][0]["summary"]
    )
    assert lab["a"].read("/etc/systemd/logind.conf.d/zz-patchbay.conf") is None


def test_an_accepted_warning_counts_no_more_until_revoked_or_changed(pair):
    lab, panel = pair
    usual, lab["b"].software.driver = lab["b"].software.driver, "580.95.05"
    assert job(panel, "validate")["verdict"] == "warn"
    assert "only with a reason" in accept(panel, "skew.driver", " ").text
    assert "Choose from skew.driver@b" in accept(panel, "skew.kernel").text

    [first] = panel.cli("accept", "c", "skew.driver", "--reason", "Testing a driver.")[1][
        "acceptances"
    ]
    assert verdict(panel) == "pass" and "accepted already" in accept(panel, "skew.driver@b").text
    again = job(panel, "validate")
    [noted] = [result for result in again["results"] if result["accepted"]]
    assert (again["verdict"], noted["status"]) == ("pass", "info")
    assert noted["accepted"].startswith(f"by {first['accepted_by']} on ")
    assert panel.cli("revoke", "c", first["id"])[0] == 0 and verdict(panel) == "warn"

    assert accept(panel, "skew.driver").status_code == 201
    for driver in ("580.82.09", "580.95.05"):
        lab["b"].software.driver = driver
        assert job(panel, "validate")["verdict"] == "warn"
    assert [one["state"] for one in panel.cli("accepted", "c")[1]["acceptances"]] == [
        "lapsed",
        "revoked",
    ]
    lab["b"].software.driver = usual


def test_the_owners_list_is_used_and_its_option_cures_the_kernel_after_a_reboot(pair):
    lab, panel = pair
    own = panel.home / "known-bad.yaml"
    own.write_text("kernels: oops")
    assert job(panel, "validate")["results"][0]["check"] == "versions.list"
    own.write_text(
        f"kernels: [{{version: {lab['a'].software.kernel}, problem: Slow., unless_option: cure=1}}]"
    )
    assert job(panel, "validate")["results"][0]["repair"] == "kernel-option"
    assert "only a warning can be accepted" in accept(panel, "kernel.known").text
    repaired = job(
        panel, "repair", preview=job(panel, "repair_preview", setting="kernel-option")["id"]
    )
    assert repaired["results"][0]["repair"] == "reboot"
    assert job(panel, "validate")["results"][0]["repair"] == "reboot"
    again = job(panel, "repair_preview", setting="kernel-option")
    assert (again["output"]["needed_on"], again["results"][0]["repair"]) == ([], "reboot")
    job(panel, "reboot")
    assert job(panel, "validate")["verdict"] == "pass"
    own.unlink()
