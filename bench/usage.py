"""Reads what processes use, from /proc."""

import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from bench.process import Command, TrialError, quoted


def resident_mib(pids: Iterable[int]) -> float:
    return sum(_status_mib(member, "VmRSS") for pid in pids for member in _family(pid))


def peaks_mib(command: Command, *groups: list[int]) -> list[float]:
    """Runs `command`. Returns its peak memory, the highest in each group of processes, and the
    highest among their descendants.

    The kernel keeps each peak, so polling misses only what a process adds in its last moments.
    """
    daemons = {pid for group in groups for pid in group}
    for pid in daemons:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Forgets the peak so far.
    own = descendants = 0.0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        while process.poll() is None:
            own = max(own, _status_mib(process.pid, "VmHWM"))
            for child in {member for pid in daemons for member in _family(pid)} - daemons:
                descendants = max(descendants, _status_mib(child, "VmHWM"))
            time.sleep(0.05)
        if process.returncode != 0:
            log.seek(0)
            raise TrialError(f"{quoted(command)} failed:\n{log.read()[-3000:]}")
    by_group = [max(_status_mib(pid, "VmHWM") for pid in group) for group in groups]
    return [own, *by_group, descendants]


def _family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from _family(int(child))


def _status_mib(pid: int, field: str) -> float:
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(field):
                return int(line.split()[1]) / 1024
    return 0.0
