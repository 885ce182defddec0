"""Holds the results of bandwidth tests."""

from typing import NamedTuple

from cluster.network.wiring import End


class Flow(NamedTuple):
    """One bandwidth test: both halves at once, one way."""

    source: End
    target: End
    gbps: float | None  # None if it could not be measured
    halves: dict[str, float] = {}
    trouble: str = ""
    alone: dict[str, float] = {}  # each half by itself, measured when both together fall short
    resent: int = 0  # how often the sender sent packets again meanwhile
    latency_us: float | None = None  # measured one way a link
    latency_trouble: str = ""
    # How far each congestion counter rose meanwhile, at the end that counts it.
    counters: dict[str, int] = {}

    @property
    def ends(self) -> frozenset[End]:
        return frozenset((self.source, self.target))

    @property
    def test(self) -> tuple[End, End]:
        return self.source, self.target


class Load(NamedTuple):
    """Flows that shared a link."""

    link: str  # in words, such as "the link between sw1 and sw2"
    opposed: bool  # one each way, rather than both one way
    flows: tuple[Flow, ...]
    # False if the tests shared the link by accident, and each was then run alone.
    planned: bool = True

    @property
    def title(self) -> str:
        return f"{'One flow each way' if self.opposed else 'Two flows one way'} on {self.link}"
