"""Times a quick validation of 16 nodes on a switch, beside one of four."""

from tests.rig.benchmarks.timing import Timing, bring_up, cluster, must_pass, report

GOAL, RUNS = 4, 9


def validations(size):
    with cluster(size, "switch") as (rig, panel):
        bring_up(rig, panel)
        return Timing().take(rig, lambda: must_pass(panel, "validate", "lab"), RUNS)


def main():
    four, sixteen = validations(4), validations(16)
    factor = sixteen.median / four.median
    seconds = {"four_seconds": four.to_json(), "sixteen_seconds": sixteen.to_json()}
    report(factor <= GOAL, times_as_long=round(factor, 1), goal=GOAL, **seconds)


if __name__ == "__main__":
    main()
