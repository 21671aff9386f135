"""Turns medians into what readers compare: ratios, and whether each target is met."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor, log10

from bench.results import Results
from bench.row import BEST_PEER, SENGI, Measure, Row, is_peer


@dataclass(frozen=True)
class Score:
    """One measure's medians, by contestant."""

    measure: Measure
    medians: dict[str, float]
    failed: list[str]

    def advantage(self, other: str) -> float | None:
        """How many times better sengi is than `other`, if both have a figure."""
        if other == BEST_PEER:
            ratios = (self.advantage(name) for name in self.medians if is_peer(name))
            return min((ratio for ratio in ratios if ratio), default=None)
        ours, theirs = self.medians.get(SENGI), self.medians.get(other)
        if not ours or not theirs:
            return None
        return ours / theirs if self.measure.more_is_better else theirs / ours

    def targets(self) -> Iterator[tuple[str, bool | None]]:
        """Each target in words, and whether it is met. None means that it was not measured."""
        for other, wanted in self.measure.times_better_than.items():
            ratio = self.advantage(other)
            aim = f"{wanted:g}x {other}" if wanted >= 1 else f"within {1 / wanted:g}x of {other}"
            yield aim, None if ratio is None else ratio >= wanted
        if limit := self.measure.at_most:
            ours = self.medians.get(SENGI)
            yield f"at most {limit:g} {self.measure.unit}", None if ours is None else ours <= limit

    def figure(self, contestant: str) -> str:
        return f"{rounded(self.medians[contestant], 3)} {self.measure.unit}"


def scores(results: Results, rows: list[Row]) -> Iterator[Score]:
    for row in rows:
        for index, measure in enumerate(row.measures):
            score = Score(measure, results.medians(row.name, index), results.failed(row.name))
            if score.medians or score.failed:
                yield score


def rounded(value: float, digits: int) -> str:
    places = digits - 1 - floor(log10(abs(value))) if value else 0
    return f"{round(value, places):,.{max(places, 0)}f}"
