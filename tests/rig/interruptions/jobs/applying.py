"""An apply that moves the fabric to other subnets."""

from tests.rig.interruptions import evidence
from tests.rig.interruptions.site import CLUSTER, name_of

CHANGES = "/var/lib/patchbay/network"
RANGES = ("10.10.", "10.20.")
ROLLBACK_SECONDS = 30
# Holds the guard's lock for a moment, so that a blow can fall between one node's confirmation and the other's.
DAWDLE = f"""
until grep -qs applying {CHANGES}/$(cat {CHANGES}/pending 2>/dev/null).state; do sleep 0.1; done
flock {CHANGES} sleep 3
"""


class Applying:
    STEPS = {
        "Read": 0.3,
        "Arm rollback": 0.2,
        "Apply": 1.5,
        "Reach": 0,
        "Ping": 0.1,
        "Confirm": 0.3,
        "Node-to-node SSH": 0,
    }

    def __init__(self, site, case):
        self.site, self.rig = site, site.rig
        self.old, self.old_plan, self.changes = self.rig.networks(), self._plan(), self._changes()
        self.prefix = next(one for one in RANGES if not self.old_plan[0].startswith(one))
        if case.step == "Confirm":
            self.rig.write(case.node, "/run/dawdle", DAWDLE)
            self.rig.sh(case.node, "systemd-run --quiet --collect timeout 60 sh /run/dawdle")

    def start(self):
        return self.site.start("apply", **self._params())

    def judge(self, jobs):
        evidence.check_nothing_is_left(self.site)
        assert all(now - then <= 1 for now, then in zip(self._changes(), self.changes, strict=True)), "it ran twice"
        recorded = "old" if self._plan() == self.old_plan else "new"
        evidence.eventually(lambda: "neither" in self._states().values(), 15)  # addresses follow a boot
        states = self._states()
        differing = {name for name, state in states.items() if state != recorded}
        if not differing:
            assert jobs[0]["state"] != "passed" or recorded == "new", "it passed, and changed nothing"
            return recorded
        told = evidence.named(jobs, "network.restore")
        assert told == differing, f"the panel has the {recorded} plan and points at {told}, but the nodes are {states}"
        self.site.mend(jobs)
        assert set(self._states().values()) == {recorded}, f"the remedy left {self._states()}"
        return "mended"

    def _params(self):
        return {"source": "fresh", "within": f"{self.prefix}0.0/16", "rollback_after": ROLLBACK_SECONDS}

    def _plan(self):
        return [row["address"] for row in self.site.api("GET", f"clusters/{CLUSTER}/plan")["plan"]["addresses"]]

    def _changes(self):
        return [int(self.rig.sh(node, f"ls {CHANGES}/*.json | wc -l")) for node in self.rig.nodes]

    def _states(self):
        return {name_of(node): self._state(node) for node in self.rig.nodes}

    def _state(self, node):
        now = self.rig.network(node)
        if now == self.old[node - 1]:
            return "old"
        live = [address for name, (_, held) in now[1].items() if "np" in name for address in held]
        written = self.rig.sh(node, "cat /etc/netplan/*.yaml")
        whole = len(live) == 2 and all(address.startswith(self.prefix) and address in written for address in live)
        return "new" if whole else "neither"
