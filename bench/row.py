"""The shape of a row: what is measured, what sengi aims for, and who competes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bench.lab import Lab

SENGI = "sengi"
BEST_PEER = "the best peer"

Trial = Callable[[Lab], Sequence[float]]
"""Does the work once and checks it. Returns a figure for each of the row's first measures."""


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str = "s"
    times_better_than: dict[str, float] = field(default_factory=dict)
    at_most: float | None = None

    @property
    def more_is_better(self) -> bool:
        return self.unit.endswith("/s")


@dataclass(frozen=True)
class Row:
    name: str
    measures: list[Measure]
    contestants: dict[str, Trial]
    most_rounds: int | None = None


def is_peer(contestant: str) -> bool:
    return not contestant.startswith(SENGI)
