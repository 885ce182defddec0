"""The cases of a seed: each blow at each step of each job, in a shuffled order, round after round."""

import itertools
import random
from typing import NamedTuple

from tests.rig.interruptions.blows import BLOWS
from tests.rig.interruptions.jobs import JOBS
from tests.rig.sites import LAYOUTS

AWAY_SECONDS = (
    3,
    14,
    30,
)  # a hiccup; past the panel's patience with a silent node; past a rollback's deadline


class Case(NamedTuple):
    number: int
    job: str
    step: str
    blow: str
    node: int
    delay: float  # from the step's beginning
    away: int  # how long a lasting blow lasts, unless the job ends first

    def __str__(self):
        kind = BLOWS[self.blow]
        blow = self.blow + f" spark{self.node}" * kind.on_node + f" {self.away} s" * kind.lasts
        return f"{self.number:3} {self.job:6} {self.step:18} {blow:19}"


def cases_of(seed, layout="pair"):
    """Endless.

    A case depends only on the seed, the layout and its number. Beyond a pair, the job is an apply.
    """
    dice, numbers = random.Random(seed), itertools.count(1)
    matrix = [
        (job, step, blow) for job, kind in JOBS.items() for step in kind.STEPS for blow in BLOWS
    ]
    matrix = [case for case in matrix if layout == "pair" or case[0] == "apply"]
    nodes = range(1, LAYOUTS[layout].size + 1)
    while True:
        for job, step, blow in dice.sample(matrix, len(matrix)):
            delay = dice.random() * JOBS[job].STEPS[step]
            yield Case(
                next(numbers), job, step, blow, dice.choice(nodes), delay, dice.choice(AWAY_SECONDS)
            )
