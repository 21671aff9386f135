"""Runs one row, with its contestants taking turns so that a slow spell is shared among them."""

import subprocess
import sys

from bench.lab import Lab
from bench.process import TrialError
from bench.row import Row, is_peer

_SLOW_SECONDS = 20


def run_row(lab: Lab, row: Row, rounds: int, with_peers: bool) -> dict[str, list[list[float]]]:
    """Each contestant's figures. One that fails has none, and a slow peer runs only once."""
    playing = [name for name in row.contestants if with_peers or not is_peer(name)]
    trials: dict[str, list[list[float]]] = {name: [] for name in playing}
    for _ in range(min(rounds, row.most_rounds or rounds)):
        for name in list(playing):
            try:
                figures = list(row.contestants[name](lab))
            except (TrialError, subprocess.TimeoutExpired, OSError, ValueError, KeyError) as error:
                print(f"{row.name}: {name} FAILED: {error}", file=sys.stderr)
                trials[name].clear()
                playing.remove(name)
                continue
            shown = (
                f"{figure:.3f} {each.unit}"
                for figure, each in zip(figures, row.measures, strict=False)
            )
            print(f"{row.name}: {name}: {', '.join(shown)}", file=sys.stderr)
            trials[name].append(figures)
            if is_peer(name) and row.measures[0].unit == "s" and figures[0] > _SLOW_SECONDS:
                playing.remove(name)
    return trials
