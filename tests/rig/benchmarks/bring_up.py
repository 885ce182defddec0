"""Times a ring of three from bare cables to validated, beside sparkrun."""

from tests.rig.benchmarks import sparkrun
from tests.rig.benchmarks.timing import Timing, bare, bring_up, cluster, report_ratio

GOAL, RUNS = 10, 3


def main():
    ours, theirs = Timing(), Timing()
    for _ in range(RUNS):  # in turns, so that both meet the same load
        with bare(3, "ring") as (rig, folder):
            theirs.take(rig, sparkrun.Sparkrun(rig, folder).bring_up)
        with cluster(3, "ring") as (rig, panel):
            ours.take(rig, lambda: bring_up(rig, panel))
    seconds = {"patchbay_seconds": ours.to_json(), "sparkrun_seconds": theirs.to_json()}
    report_ratio(theirs.median / ours.median, GOAL, **seconds)


if __name__ == "__main__":
    main()
