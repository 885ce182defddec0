"""Times a quick validation of four nodes on a switch, beside sparkrun's check."""

from tests.rig.benchmarks import sparkrun
from tests.rig.benchmarks.timing import Timing, bare, bring_up, cluster, must_pass, report_ratio

GOAL, ROUNDS = 10, 5


def main():
    ours, theirs = Timing(), Timing()
    with bare(4, "switch", "peer") as (their_rig, folder), cluster(4, "switch") as (rig, panel):
        peer = sparkrun.Sparkrun(their_rig, folder)
        peer.bring_up()
        bring_up(rig, panel)
        for _ in range(ROUNDS):  # in turns, so that both meet the same load
            theirs.take(their_rig, lambda: peer.setup("check"))
            ours.take(rig, lambda: must_pass(panel, "validate", "lab"), 3)
    seconds = {"patchbay_seconds": ours.to_json(), "sparkrun_seconds": theirs.to_json()}
    report_ratio(theirs.median / ours.median, GOAL, holds=ours.logins == 0, **seconds)


if __name__ == "__main__":
    main()
