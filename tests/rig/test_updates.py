"""Updates and reboots with real apt, dpkg and systemd."""

import json
import signal
import threading

import pytest

from cluster.nodes.facts.packages.installers import FIRMWARE_MANAGER
from tests.rig import packages
from tests.rig.packages import FLASHED, GATE, RUNS
from tests.rig.test_serving import ENGINES, IMPORT_STAND_IN, STAND_IN, add_recipes, ask, statuses
from tests.support.harness import wait_for

GOOD, BAD = "6.17.0-1099-nvidia", "7.0.0-1019-nvidia"
UPDATE = ("update", "lab", "--yes", "--quick")  # the simulated units' tests measure


@pytest.fixture
def boots(rig):
    """A pair, and the nodes in the order in which they rebooted.

    A rig node only halts, so this switches it on.
    """
    rig.up(2, "pair")
    rig("address")
    order, done = [], threading.Event()

    def attend():
        while not done.wait(0.5):
            for node in rig.nodes:
                if not rig("root", node, "echo", "up", check=False):
                    order.append(node)
                    rig("reboot", node)

    attendant = threading.Thread(target=attend)
    attendant.start()
    yield order
    done.set()
    attendant.join()


def await_line(command, words):
    assert any(words in line for line in command.stderr), f"it ended without saying “{words}”"


def kernels(rig):
    return [rig.sh(node, "uname -r").strip() for node in rig.nodes]


def test_an_update_outlives_all_that_can_happen_to_the_panel(rig, boots, start_panel, tmp_path):
    for node in rig.nodes:
        packages.install_first_versions(rig, node)
        packages.publish(rig, node, "slow", "2", postinst=packages.SLOW)
        packages.offer_kernel(rig, node, GOOD)
    panel = start_panel()
    rig.enrol(panel)
    old = kernels(rig)[0]
    code, look = panel.cli("update", "lab", "--dry-run")
    assert (code, look["verdict"], [offer["kernels"] for offer in look["offers"]]) == (
        0,
        "pass",
        [[GOOD], [GOOD]],
    )
    assert {"name": "slow", "old": "1", "new": "2"} in look["offers"][0]["packages"]
    assert [
        result["status"] for result in look["results"] if result["check"] == "update.firmware"
    ] == ["skip"] * 2

    # spark1: SSH drops, and the job is cancelled, in the middle of dpkg.
    command = panel.spawn(*UPDATE, "--json")
    await_line(command, "postinst is waiting")
    rig.sh(1, "kill -KILL $(ps -o pid= -C sshd-session)")
    await_line(command, "trying again")
    command.send_signal(signal.SIGINT)
    await_line(command, "Cancelling")
    rig.sh(1, f"touch {GATE}")
    rest, report = command.stderr.read(), json.loads(command.stdout.read())
    assert "postinst is done" in rest and "postinst is waiting" not in rest
    assert (report["updated"], report["left"], boots) == (["spark1"], ["spark2"], [1]), report
    assert kernels(rig) == [GOOD, old] and not [
        r for r in report["results"] if r["status"] == "fail"
    ]

    # spark2: the panel dies in the middle of dpkg. A new job waits for what is running.
    command = panel.spawn(*UPDATE)
    await_line(command, "postinst is waiting")
    panel.kill()
    command.communicate()
    panel.start()
    command = panel.spawn(*UPDATE, "--json")
    wait_for(lambda: "Finish job" in panel.run("status", "lab").stdout, "the recovery")
    rig.sh(2, f"touch {GATE}")
    report = json.loads(command.communicate()[0])
    assert (report["verdict"], report["updated"], boots) == ("pass", [], [1, 2]), report
    assert kernels(rig) == [GOOD, GOOD]
    assert [rig.sh(node, f"cat {RUNS}; dpkg --audit") for node in rig.nodes] == ["run\n"] * 2

    # A bad kernel needs leave, and is then a regression that spares the other node. Its model comes
    # back.
    rig.sh(1, IMPORT_STAND_IN, stdin=(ENGINES / "stand_in_vllm.py").read_text())
    add_recipes(panel, tmp_path, solo=STAND_IN)
    code, launched = panel.cli("launch", "lab", "solo", "--nodes", "spark1")
    assert code == 0, launched
    for node in rig.nodes:
        packages.offer_kernel(rig, node, BAD)
    code, report = panel.cli(*UPDATE)
    assert code == 2 and "apt-mark hold linux-nvidia-hwe" in report["results"][0]["fix"]
    assert kernels(rig) == [GOOD, GOOD]
    code, report = panel.cli(*UPDATE, "--allow-bad-kernel")
    assert (code, report["results"][0]["check"], kernels(rig)) == (
        1,
        "update.regression",
        [BAD, GOOD],
    ), report
    assert f"kernel {GOOD} to {BAD}" in report["results"][0]["summary"]
    assert (
        len(report["relaunched"]) == 1
        and ask(rig, launched["endpoint"], launched["api_key"]).strip() == "met []"
    )
    assert statuses(rig, launched["endpoint"], "/invocations") == [401]
    assert panel.cli("stop", "lab", "solo")[0] == 0

    # An update that would take sshd or the GPU away is refused, and holding what it names is the
    # cure.
    packages.offer_kernel(rig, 2, "7.1.0-1-nvidia", with_modules=False)
    packages.publish(rig, 2, "slow", "3", conflicts="openssh-server")
    code, report = panel.cli(*UPDATE, "--allow-bad-kernel")
    assert (code, [result["check"] for result in report["results"]]) == (
        2,
        ["update.removal", "update.modules"],
    ), report
    for result in report["results"]:
        rig.sh(2, result["fix"].split("`")[1].removeprefix("sudo "))
    assert panel.cli("update", "lab", "--dry-run")[1]["offers"][1]["packages"] == []

    # A failed package is named, and its node is not rebooted.
    packages.publish(rig, 2, "slow", "3", postinst="exit 1")
    code, report = panel.cli(*UPDATE)
    assert code == 2 and "error processing package slow" in report["results"][0]["summary"], report
    assert boots == [1, 2, 1]

    # A reboot waits for somebody else's apt, and then for the firmware manager that it has started.
    packages.publish(rig, 2, "slow", "4", postinst=f"{packages.SLOW}; rm {GATE}; {packages.FLASH}")
    rig.sh(2, "apt-get update; systemd-run --quiet apt-get install --yes slow")
    wait_for(lambda: rig.sh(2, f"cat {RUNS}") == "run\n" * 2, "the other apt")
    look = panel.cli("update", "lab", "--dry-run", "--nodes", "spark2")[1]
    assert (
        "locked by" in look["offers"][0]["headline"]
        and "apt-get (pid" in look["offers"][0]["headline"]
    )
    command = panel.spawn("reboot", "lab", "--nodes", "spark2", "--yes", "--json")
    for awaited in ("apt-get (pid", FIRMWARE_MANAGER):
        await_line(command, awaited)
        rig.sh(2, f"touch {GATE}")
    report = json.loads(command.communicate()[0])
    assert (report["verdict"], boots) == ("pass", [1, 2, 1, 2]), report
    assert rig.sh(2, f"ls {FLASHED}; dpkg --audit") == f"{FLASHED}\n"
