"""`patchbay service` under a node's real systemd."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.harness import ROOT, wait_for

HOME = "/home/spark/my 100% $panel"
PARTS = ("manage.py", "cluster", "tasks", "web", "templates")
UNUSED = ("playwright", "mypy*", "ruff", "config-3*", "*-stubs", "hypothesis", "psycopg_binary*")


def copy_patchbay(rig):
    """With this very Python, at the same paths."""
    # A checkout may lie under /tmp, which a node empties when it boots.
    rig.sh(
        1,
        "systemctl mask tmp.mount; touch /etc/tmpfiles.d/tmp.conf; ! mountpoint -q /tmp || umount"
        " -l /tmp",
    )
    base = Path(sys.base_prefix)
    library = f"lib/python{sys.version_info[0]}.{sys.version_info[1]}"
    python = [Path(sys.executable).resolve(), base / library, *base.glob("lib/libpython*.so*")]
    left_out = [
        *(f"--exclude={name}" for name in UNUSED),
        *(f"--exclude={base / library / name}" for name in ("site-packages", "test")),
    ]
    links = [*base.glob("bin/python3*")] if base != Path("/usr") else []
    paths = [*python, *links, sys.prefix, *(ROOT / part for part in PARTS)]
    with subprocess.Popen(["tar", "-cP", *left_out, *paths], stdout=subprocess.PIPE) as tar:
        rig("root", 1, "tar", "-xP", stdin=tar.stdout)
    if base == Path(
        "/usr"
    ):  # the environment leads to /usr/bin/python3, which on the node is another version
        rig("root", 1, "ln", "-sf", python[0], sys.executable)
    rig("root", 1, "chmod", "o+x", *{folder for path in paths for folder in Path(path).parents})


def test_the_service_returns_after_a_reboot_and_can_be_removed(rig):
    rig.up(1, "none")
    copy_patchbay(rig)

    def cli(*args):
        settings = [
            f"PATCHBAY_HOME={HOME}",
            "PATCHBAY_KEEP_DAYS=7",
            "PATCHBAY_MDNS_ADDRESSES=127.0.0.1",
        ]
        said = rig(
            "root",
            1,
            "env",
            *settings,
            sys.executable,
            ROOT / "manage.py",
            *args,
            "--json",
            check=False,
        )
        return json.loads(said or "{}")  # a node that is still booting says nothing

    installed = cli("service", "install", "--port", 7500)
    assert installed["verdict"] == "pass", rig.sh(1, "journalctl -u patchbay | tail -30") + str(
        installed
    )
    assert installed["link"].startswith("http://127.0.0.1:7500/join/")
    assert "KEEP_DAYS" not in rig.sh(1, "systemctl cat patchbay")
    assert 'PATCHBAY_KEEP_DAYS="7"' in rig("root", 1, "cat", f"{HOME}/settings.env")
    assert cli("service", "install", "--port", 7501)["url"] == "http://127.0.0.1:7501"

    rig("reboot", 1)
    wait_for(lambda: cli("status").get("clusters") == [], "the panel to come back", 120)
    assert cli("service", "remove")["verdict"] == "pass"
    assert cli("status")["results"][0]["summary"].startswith("No panel is running")
    assert not rig.sh(1, "find /etc/systemd -name patchbay.service")
