"""Every figure of a run, saved after each row so that an interrupted run loses little."""

import json
import os
import platform
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from bench.process import CORES

_FORMAT = 1


@dataclass
class Results:
    shrink: int
    machine: str
    versions: list[str] = field(default_factory=list)
    trials: dict[str, dict[str, list[list[float]]]] = field(default_factory=dict)
    """By row and contestant, the figures of each round. A contestant that failed has none."""

    @staticmethod
    def load(path: Path) -> "Results":
        saved = json.loads(path.read_text())
        if saved.pop("format") != _FORMAT:
            raise SystemExit(f"{path} is in another format; choose another directory with --out")
        return Results(**saved)

    def save(self, path: Path) -> None:
        unfinished = path.with_suffix(".unfinished")
        unfinished.write_text(json.dumps({"format": _FORMAT, **asdict(self)}))
        unfinished.replace(path)

    def medians(self, row: str, measure: int) -> dict[str, float]:
        return {
            contestant: median(figures[measure] for figures in rounds)
            for contestant, rounds in self.trials.get(row, {}).items()
            if rounds and measure < len(rounds[0])
        }

    def failed(self, row: str) -> list[str]:
        return [name for name, rounds in self.trials.get(row, {}).items() if not rounds]


def this_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    kernel = platform.release().partition("-")[0]
    processor = model[1] if model else platform.machine()
    return f"{CORES} cores of {processor}, {memory:.0f} GiB of memory, Linux {kernel}"
