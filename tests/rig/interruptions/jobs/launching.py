"""A launch of two ranks, whose image and weights are in place."""

import sys
from pathlib import Path

from tests.rig.interruptions import evidence
from tests.rig.interruptions.site import CLUSTER, HUB_PORT, name_of
from tests.rig.test_serving import ASK, ENGINES, IMPORT_STAND_IN, STAND_IN, add_recipes
from tests.support.harness import wait_for

CALLS = "/var/log/docker-argv.log"
HUB_UNIT = f"""[Service]
ExecStart=python3 /root/hub.py 127.0.0.1 {HUB_PORT} ""
[Install]
WantedBy=multi-user.target
"""


def prepare_serving(site):
    """Only spark1 reaches the hub. The first launch brings all to both nodes."""
    rig = site.rig
    if "serving" not in site.prepared:
        site.prepared.add("serving")
        rig.sh(1, IMPORT_STAND_IN, stdin=(ENGINES / "stand_in_vllm.py").read_text())
        rig.write(1, "/root/hub.py", (Path(__file__).parents[3] / "support/hub.py").read_text())
        rig.write(1, "/etc/systemd/system/hub.service", HUB_UNIT)
        rig.sh(1, "systemctl -q enable --now hub")
        wait_for(lambda: f":{HUB_PORT}" in rig.sh(1, "ss -ltn"), "the hub")
        add_recipes(
            site.panel, site.folder, solo=STAND_IN, duo=STAND_IN + "defaults: {tensor_parallel: 2}"
        )
        site.succeed("launch", recipe="duo")
        site.succeed("stop", recipe="duo")


class Launching:
    STEPS = {"Validate": 1, "Preflight": 0.5, "Firewall": 0, "Start": 0.5, "Load the model": 0.3}
    recipe, nodes = "duo", (1, 2)

    def __init__(self, site, case):
        self.site, self.rig = site, site.rig
        prepare_serving(site)
        for node in self.rig.nodes:
            self.rig.sh(node, f": >{CALLS}")
        if case.step == "Validate":  # only a launch without a fresh pass has this step
            for row in site.stored(
                "SELECT id FROM cluster_job WHERE kind = 'validate' AND verdict = 'pass'"
            ):
                site.api("DELETE", f"jobs/{row['id']}")

    def start(self):
        return self.site.start("launch", **self._params())

    def judge(self, jobs):
        starts = [
            self.rig.sh(node, f"cat {CALLS}").count("'run' '--detach'") for node in self.rig.nodes
        ]
        assert max(starts) <= 1, "it ran twice"
        evidence.eventually(
            lambda: self._serving() and not self._answers()
        )  # the watcher may yet find it dead
        self.site.await_rest()
        if self._serving():
            assert self._answers(), "the panel shows a model that does not answer"
            assert all(starts[node - 1] == 1 for node in self.nodes), (
                f"the ranks' starts were counted as {starts}"
            )
            self.site.succeed("stop", recipe=self.recipe)
            outcome = "new"
        else:
            jobs = self.site.jobs_since(jobs[0]["id"])
            told = evidence.named(jobs, "deployment.stop")
            outcome = "mended" if told & set(evidence.leftovers(self.site)) else "old"
            if outcome == "mended":
                untold = evidence.eventually(lambda: set(evidence.leftovers(self.site)) - told)
                assert not untold, f"the panel points at {told}, and not at {untold}"
                self.site.mend(jobs)
        evidence.check_nothing_is_left(self.site)
        return outcome

    def _params(self):
        return {"recipe": self.recipe, "nodes": [name_of(node) for node in self.nodes]}

    def _serving(self):
        return self.site.api("GET", f"clusters/{CLUSTER}")["deployments"]

    def _answers(self):
        """Asked from outside, while every rank runs."""
        for model in self._serving():
            key = self.site.api("GET", f"deployments/{model['id']}")["api_key"]
            said = self.rig(
                "ctl", sys.executable, "-I", "-c", ASK, model["endpoint"], stdin=key, check=False
            )
            ranks = [self.rig.sh(node, "docker ps -q") for node in self.nodes]
            return model["state"] == "ready" and said.startswith("met") and all(ranks)
        return False
