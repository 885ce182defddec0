import pytest

from cluster.validation.checks.acceptance import still_holds

SLOW = "The link is slow: 182.0 Gb/s (91.0 + 91.0), where 184 or more is healthy."


@pytest.mark.parametrize(
    ("accepted", "now", "holds"),
    [
        (SLOW, SLOW.replace("182.0", "181.2").replace("91.0", "90.6"), True),
        (SLOW, SLOW.replace("182.0", "183.9"), True),
        (SLOW, SLOW.replace("182.0", "176.0"), False),
        ("The clock is 60 s ahead.", "The clock is 61 s ahead.", True),
        ("The clock is 60 s ahead.", "The clock is 600 s ahead.", False),
        ("The driver is 580.95.05.", "The driver is 580.95.06.", False),
        ("It has 10.0.0.1 (10.0.0.1).", "It has 10.0.0.1 (10.0.0.2).", False),
        ("The link dropped 21 times.", "The link dropped 22 times.", False),
    ],
)
def test_only_noise_and_improvement_keep_an_acceptance(accepted, now, holds):
    assert still_holds(accepted, now) is holds
