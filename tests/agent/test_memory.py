import pytest

from tasks.agent.memory import PATIENCE_SECONDS, PAUSE_SECONDS, Shortage

MIB = 1024
LOOKS = round(PATIENCE_SECONDS / PAUSE_SECONDS)


def killed_at(readings, floor_mib=1024):
    """The number of the reading at which the rank is killed.

    Each is MiB available, of swap free and swappable.
    """
    shortage = Shortage(floor_mib * MIB)
    for number, (available, swap, anonymous) in enumerate(readings):
        text = (
            f"MemAvailable: {available * MIB} kB\nSwapFree: {swap * MIB} kB\nInactive(anon):"
            f" {anonymous * MIB} kB\n"
        )
        if shortage.is_fatal(text, number * PAUSE_SECONDS):
            return number
    return None


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        pytest.param(([(500, 0, 0)] * (LOOKS - 5) + [(2000, 0, 0)]) * 5, None, id="dips"),
        pytest.param(
            [(100, 16000 - 20 * n, 9000) for n in range(10 * LOOKS)], None, id="swap takes the load"
        ),
        pytest.param([(100, 0, 0), (2000, 0, 0)] * 20, None, id="single empty readings"),
        pytest.param([(500, 0, 0)] * 2 * LOOKS, LOOKS, id="stays below"),
        pytest.param([(100, 16000, 5000)] * 2 * LOOKS, LOOKS, id="swap is free but brings nothing"),
        pytest.param([(100, 0, 5000)] * 9, 1, id="swap is full"),
        pytest.param([(100, 16000, 20)] * 9, 1, id="the GPU holds it all"),
    ],
)
def test_when_a_rank_is_killed(readings, expected):
    assert killed_at(readings) == expected


def test_a_floor_of_zero_never_kills():
    assert killed_at([(0, 0, 0)] * 2 * LOOKS, floor_mib=0) is None


def test_an_unreadable_file_kills_nothing():
    shortage = Shortage(1024 * MIB)
    assert not any(shortage.is_fatal("", seconds) for seconds in range(60))
