"""Runs commands and daemons. Every wait is bounded, and every daemon ends with its owner."""

import json
import os
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

Command = Sequence[str | Path]

CORES = len(os.sched_getaffinity(0))
COMMAND_TIMEOUT_SECONDS = 1800
START_TIMEOUT_SECONDS = 180
_QUIET_CORES = 0.15
_SETTLING_CHECK_SECONDS = 0.1
_MOST_SETTLING_CHECKS = 50
CURL: Command = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*"]


class TrialError(Exception):
    """A contestant failed, or gave a wrong answer."""


def quoted(command: Command) -> str:
    return shlex.join(map(str, command))


def run(command: Command) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
        check=False,
    )
    if done.returncode != 0:
        raise TrialError(f"{quoted(command)} exited with {done.returncode}:\n{done.stderr[-3000:]}")
    return done


def pipeline(*stages: Command, output: Path | None = None) -> Command:
    """One command that pipes the stages together, and fails if any of them does."""
    script = " | ".join(map(quoted, stages)) + (f" > {quoted([output])}" if output else "")
    return ["bash", "-o", "pipefail", "-c", script]


def busy_cpu_seconds() -> float:
    """The time that all cores together have spent working since boot."""
    fields = Path("/proc/stat").read_text().split()[1:8]
    user, nice, system, _idle, _waiting, interrupts, soft_interrupts = map(int, fields)
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def settle() -> None:
    """Lets earlier contestants finish writing, compiling and collecting their garbage."""
    os.sync()
    for _ in range(_MOST_SETTLING_CHECKS):
        before = busy_cpu_seconds()
        time.sleep(_SETTLING_CHECK_SECONDS)
        if busy_cpu_seconds() - before < _QUIET_CORES * _SETTLING_CHECK_SECONDS:
            return


def seconds(work: Callable[[], object]) -> float:
    """Times `work` on a quiet machine."""
    settle()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def wait_until(what: str, ready: Callable[[], object]) -> None:
    """Waits until `ready` returns something true. While it fails, the answer is not yet."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    reason = ""
    while time.monotonic() < deadline:
        try:
            if ready():
                return
        except TrialError as error:
            reason = f": {error}"
        time.sleep(0.1)
    raise TrialError(f"gave up waiting for {what}{reason}")


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


class Daemon:
    """A process that runs in its log's directory until `owner` closes."""

    def __init__(self, owner: ExitStack, command: Command, log: Path) -> None:
        self._log = log
        with log.open("a") as errors:
            self._process = subprocess.Popen(
                command,
                cwd=log.parent,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        self.pid = self._process.pid
        owner.callback(self._stop)

    def ask(self, *words: str | Path | int) -> dict[str, float]:
        """Sends one tab-separated line, and reads one line of JSON back."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            print(*words, sep="\t", file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise TrialError(f"{self._log.stem} died:\n{self._log.read_text()[-3000:]}")
        return dict(json.loads(line))

    def _stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
