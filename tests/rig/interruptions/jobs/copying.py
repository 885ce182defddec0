"""A launch on spark2 that must first get the image or the weights, through spark1."""

import hashlib

from tests.rig.interruptions.jobs.launching import Launching
from tests.support.hub import SHARDS

MODELS, ARCHIVES = "~spark/.cache/huggingface/hub", "~spark/.cache/patchbay/images"
IMAGE = "rig/stand-in"
CABLE, HUB = "enp1s0f0np0", "lo"


class Copying(Launching):
    STEPS = {
        "Pack the image": 0.5,
        "Copy the image": 2,
        "Load the image": 0.5,
        "Download the model": 1,
        "Copy the model": 2,
    }
    recipe, nodes = "solo", (2,)

    def __init__(self, site, case):
        super().__init__(site, case)
        if "image" in case.step:
            self.rig.sh(2, f"docker rmi {IMAGE}")
        else:
            for node in (1, 2) if case.step == "Download the model" else (2,):
                self.rig.sh(node, f"rm -r {MODELS}")
        # A copy takes a few seconds at these rates.
        slow = {
            "Copy the image": (CABLE, 120),
            "Copy the model": (CABLE, 12),
            "Download the model": (HUB, 16),
        }
        if case.step in slow:
            link, rate = slow[case.step]
            self.rig.sh(
                1, f"tc qdisc replace dev {link} root tbf rate {rate}mbit burst 200k latency 200ms"
            )

    def judge(self, jobs):
        """What has partly arrived is kept on purpose.

        It must never pass for whole, and a second launch ends it.
        """
        self.rig.sh(1, f"for link in {CABLE} {HUB}; do tc qdisc del dev $link root || true; done")
        whole = [hashlib.sha256(shard).hexdigest() for shard in SHARDS.values()]
        assert all(set(self._shards(node)) <= set(whole) for node in self.rig.nodes), (
            "a shard in use is not whole"
        )
        outcome = super().judge(jobs)
        if outcome != "new" or self._pieces():
            self.site.succeed("launch", **self._params())
            assert self._answers(), "the second launch does not answer"
            self.site.succeed("stop", recipe=self.recipe)
        assert self._shards(2) == whole, "the weights differ"
        assert (
            len({self.rig.sh(node, f"docker images -q {IMAGE}") for node in self.rig.nodes}) == 1
        ), "images differ"
        left = self._pieces()
        assert not left, f"left behind: {left}"
        return outcome

    def _pieces(self):
        pieces = f"find {ARCHIVES} -type f || true; find {MODELS} -name '*.incomplete' || true"
        return [path for node in self.rig.nodes for path in self.rig.sh(node, pieces).split()]

    def _shards(self, node):
        sums = self.rig.sh(node, f"sha256sum {MODELS}/*/snapshots/*/*.safetensors", check=False)
        return [line.split()[0] for line in sums.splitlines()]
