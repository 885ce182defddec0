"""Any input gives a result or a `Problem`.

For a campaign: FUZZ_TIMES=50 FUZZ_SEED=7 pytest tests/fuzz.
"""

import os
import traceback
from random import Random

import pytest

from cluster.results import Problem
from tests.fuzz.targets import TARGETS

SEED, TIMES = os.environ.get("FUZZ_SEED", "0"), int(os.environ.get("FUZZ_TIMES", "1"))


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_garbled_input_gives_a_result_or_a_reason(target):
    crashes, read = {}, 0
    for number in range(TARGETS[target] * TIMES):
        try:
            target(Random(f"{SEED}/{number}"))
            read += 1
        except Problem as problem:
            assert problem.result.summary
        except Exception as error:
            frames = [
                frame
                for frame in traceback.extract_tb(error.__traceback__)
                if "-packages" not in frame.filename
            ]
            place = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in frames[:-4:-1])
            crashes.setdefault(
                place, f"round {number}: {type(error).__name__}: {str(error)[:120]} at {place}"
            )
    if crashes:
        pytest.fail("\n".join(crashes.values()), pytrace=False)
    assert read, "every input was refused, so nothing behind the first check was tried"
