"""An apply that moves the fabric to other subnets.

Beyond a pair, it starts from bare cables where it can.
"""

from tests.rig.interruptions import evidence
from tests.rig.interruptions.site import CLUSTER, name_of
from tests.rig.sites import LAYOUTS
from tests.support.harness import wait_for

CHANGES = "/var/lib/patchbay/network"
RANGES = ("10.10.", "10.20.")
ROLLBACK_SECONDS = 30
FIRST_PLAN_IN_FORCE = (
    "SELECT 1 FROM cluster_addressplan WHERE rolled_back_at IS NULL GROUP BY cluster_id HAVING"
    " count(*) = 1"
)
# Holds the guard's lock for a moment, so that a blow can fall between one node's confirmation and
# the other's.
DAWDLE = f"""
until grep -qs applying {CHANGES}/$(cat {CHANGES}/pending 2>/dev/null).state; do sleep 0.1; done
flock {CHANGES} sleep 3
"""


class Applying:
    STEPS = {
        "Read": 0.3,
        "Prepare rollback": 0.2,
        "Apply": 1.5,
        "Reconnect": 0,
        "Ping": 0.1,
        "Confirm": 0.3,
        "Node-to-node SSH": 0,
    }

    def __init__(self, site, case):
        self.site, self.rig, self.blow = site, site.rig, case.blow
        if site.layout != "pair" and site.stored(FIRST_PLAN_IN_FORCE):
            site.succeed("rollback")
        self.old_plan, self.changes = self._plan(), self._changes()
        if not self.old_plan and LAYOUTS[site.layout].lan == "dhcp":
            wait_for(
                lambda: all(len(self._live(node)) == 2 for node in self.rig.nodes),
                "the fabric's leases",
            )
        self.old = self.rig.networks()
        self.prefix = next(
            one for one in RANGES if not any(address.startswith(one) for address in self.old_plan)
        )
        if case.step == "Confirm":
            self.rig.write(case.node, "/run/dawdle", DAWDLE)
            self.rig.sh(case.node, "systemd-run --quiet --collect timeout 60 sh /run/dawdle")

    def start(self):
        return self.site.start("apply", **self._params())

    def judge(self, jobs):
        evidence.check_nothing_is_left(self.site)
        assert all(
            now - then <= 1 for now, then in zip(self._changes(), self.changes, strict=True)
        ), "it ran twice"
        recorded = "old" if self._plan() == self.old_plan else "new"
        evidence.eventually(
            lambda: "neither" in self._states().values(), 15
        )  # addresses follow a boot
        states = self._states()
        differing = {name for name, state in states.items() if state != recorded}
        if not differing:
            assert jobs[0]["state"] != "passed" or recorded == "new", (
                "it passed, and changed nothing"
            )
            if recorded == "new" and self.blow.startswith("panel"):
                self.site.succeed("rollback")
                assert (self._plan(), self.rig.networks()) == (self.old_plan, self.old), (
                    "the rollback skipped a plan"
                )
            return recorded
        told = evidence.named(jobs, "network.restore")
        found = f"{states}: {self.rig.networks()}, which were {self.old}"
        assert told == differing, (
            f"the panel has the {recorded} plan and points at {told}, but the nodes are {found}"
        )
        self.site.mend(jobs)
        assert set(self._states().values()) == {recorded}, f"the remedy left {self._states()}"
        return "mended"

    def _params(self):
        return {
            "source": "fresh",
            "within": f"{self.prefix}0.0/16",
            "rollback_after": ROLLBACK_SECONDS,
        }

    def _plan(self):
        plan = self.site.api("GET", f"clusters/{CLUSTER}/plan")["plan"]
        return [row["address"] for row in plan["addresses"]] if plan else []

    def _live(self, node):
        return [
            address
            for name, (_, held) in self.rig.links(node).items()
            if "np" in name
            for address in held
        ]

    def _changes(self):
        return [int(self.rig.sh(node, f"ls {CHANGES}/*.json | wc -l")) for node in self.rig.nodes]

    def _states(self):
        return {name_of(node): self._state(node) for node in self.rig.nodes}

    def _state(self, node):
        if self.rig.network(node) == self.old[node - 1]:
            return "old"
        live, halves = self._live(node), 2 * self.rig("cable").count(f" {node}:")
        written = self.rig.sh(node, "cat /etc/netplan/*.yaml")
        whole = len(live) == halves and all(
            one.startswith(self.prefix) and one in written for one in live
        )
        return "new" if whole else "neither"
