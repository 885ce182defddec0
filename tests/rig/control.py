"""Drives the rig from tests."""

import json
import os
import subprocess
from pathlib import Path

RIG = Path(__file__).parent / "rig/rig"
PASSWORD = "spark"
FABRIC = ("enp1s0f0np0", "enP2p1s0f0np0", "enp1s0f1np1", "enP2p1s0f1np1")
CONFIG_FOLDERS = "/etc/netplan /etc/sysctl.d /etc/NetworkManager/system-connections"


class Rig:
    def __init__(self, name):
        self.prefix = ["env", f"RIG_NAME={name}", str(RIG)]
        self.state = Path(os.environ.get("RIG_HOME", "/var/tmp/gb10-rig"), "rigs", name)
        self.nodes = []

    def __call__(self, *args, stdin=None, check=True, env=None):
        """Runs a verb of `rig` and returns what it printed. `stdin` is text or an open file."""
        source = (
            {"input": stdin} if isinstance(stdin, str) else {"stdin": stdin or subprocess.DEVNULL}
        )
        argv = [*self.prefix, *map(str, args)]
        done = subprocess.run(
            argv, capture_output=True, text=True, env=os.environ | (env or {}), **source
        )
        assert not (check and done.returncode), f"{argv} failed:\n{done.stdout}{done.stderr}"
        return done.stdout

    def up(self, size, layout, renderer="mixed", disk="", lan="static"):
        self("up", size, layout, env={"RENDERER": renderer, "DISK": disk, "LAN": lan})
        self.nodes = list(range(1, size + 1))
        return self

    def is_on(self, node):
        """Whether any process of it lives."""
        events = Path((self.state / "cgroup").read_text().strip(), f"n{node}", "cgroup.events")
        return events.exists() and "populated 1" in events.read_text()

    def sh(self, node, script, **options):
        """As root at the node's console."""
        return self("root", node, "sh", "-ec", script, **options)

    def write(self, node, path, text):
        self.sh(node, f"umask 077; cat > '{path}'", stdin=text)

    def hosts(self, *nodes):
        return [f"10.77.0.{10 + node}" for node in nodes or self.nodes]

    def enrol(self, panel, *nodes, cluster="lab"):
        """Adds the nodes, or all, and records the cables."""
        options = ("--user", "spark", "--password-stdin", "--accept-host-keys")
        code, added = panel.cli(
            "add", cluster, *self.hosts(*nodes), *options, stdin=f"{PASSWORD}\n"
        )
        assert code == 0, added
        return panel.cli("discover", cluster)[1]

    def logins(self):
        return [int(line.split()[1]) for line in self("logins").splitlines()]

    def links(self, node):
        """Each physical interface's MTU and fixed IPv4 addresses."""
        rows = json.loads(self("root", node, "ip", "-j", "address"))

        def fixed(entry):
            return entry["family"] == "inet" and not entry["local"].startswith("169.254.")

        return {
            row["ifname"]: (
                row["mtu"],
                [f"{e['local']}/{e['prefixlen']}" for e in row["addr_info"] if fixed(e)],
            )
            for row in rows
            if row["ifname"].startswith("en")
        }

    def network(self, node):
        """All that an apply may change: files with their modes, interfaces and ARP settings."""
        files = self.sh(
            node, f"find {CONFIG_FOLDERS} -type f -printf '%p %m ' -exec cksum {{}} ';' | sort"
        )
        arp = self.sh(
            node,
            "grep . /proc/sys/net/ipv4/conf/en*/arp_ignore"
            " /proc/sys/net/ipv4/conf/en*/arp_announce",
        )
        return files, self.links(node), arp

    def networks(self):
        return [self.network(node) for node in self.nodes]
