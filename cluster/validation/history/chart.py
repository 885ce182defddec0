"""Lays out the chart of a cable's measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from typing import NamedTuple

WIDTH, HEIGHT = 420, 170
LEFT, RIGHT, TOP, BOTTOM = 34, 408, 12, 146
INSET = 10
MAX_POINTS = 60


class Measurement(NamedTuple):
    job: int
    at: datetime
    gbps: float


class Point(NamedTuple):
    x: int
    y: int
    measurement: Measurement
    healthy: bool


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    ticks: list[tuple[int, int]]  # Gb/s, and y
    healthy: int
    healthy_y: int
    width, height, left, right = WIDTH, HEIGHT, LEFT, RIGHT

    @property
    def line(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)


def draw(measurements: Sequence[Measurement], healthy: int) -> Chart:
    """Return the chart, oldest point first.

    Points are evenly spaced, or an afternoon's repairs would be one dot beside a quiet month.
    """
    shown = measurements[-MAX_POINTS:]
    top = 100 * ceil(max([healthy, *(each.gbps for each in shown)]) / 100)

    def y(gbps: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * gbps / top)

    def x(index: int) -> int:
        share = index / (len(shown) - 1) if len(shown) > 1 else 0.5
        return round(LEFT + INSET + (RIGHT - LEFT - 2 * INSET) * share)

    points = [
        Point(x(index), y(each.gbps), each, each.gbps >= healthy)
        for index, each in enumerate(shown)
    ]
    return Chart(
        points, [(gbps, y(gbps)) for gbps in range(0, top + 1, top // 4)], healthy, y(healthy)
    )
