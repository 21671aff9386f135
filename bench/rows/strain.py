"""sengi alone when a node dies or many jobs compete, with default settings."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from bench.data import GIB, MIB
from bench.lab import Lab
from bench.process import run, seconds, wait_until
from bench.row import SENGI, Measure, Row
from bench.systems.sengi import Sengi

_JOBS = 16
_ONE_BY_ONE = "sengi one at a time"


def _five_nodes(lab: Lab) -> tuple[Sengi, int]:
    """The cluster with an input spread over it, and a datanode's process."""
    run(lab.sengi.command("cluster", "up", "--datanodes", "5"))
    source = lab.input("records", GIB)
    block_size = f"dfs.blocksize={source.path.stat().st_size // 32 + 512}"
    run(lab.sengi.fs("-D", block_size, "-put", source.path, "/input"))
    return lab.sengi, lab.sengi.pids("datanodes")[0]


def _heal(lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        cluster, victim = _five_nodes(fresh)

        def kill_and_heal() -> None:
            os.kill(victim, signal.SIGKILL)
            wait_until("the loss to show", lambda: cluster.live_datanodes() == 4)
            wait_until("a healthy fsck", lambda: run(cluster.command("fsck")))

        taken = seconds(kill_and_heal)
        lab.data.check("copy", lab.input("records", GIB), cluster.cat("/input"))
        return [taken]


def _sort_with_a_death(lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        cluster, victim = _five_nodes(fresh)
        unharmed = seconds(lambda: run(cluster.job("sort", "/input", "/unharmed")))

        def sort_and_kill() -> None:
            threading.Timer(unharmed / 2, os.kill, [victim, signal.SIGKILL]).start()
            run(cluster.job("sort", "/input", "/harmed"))

        harmed = seconds(sort_and_kill)
        for output in ("/unharmed", "/harmed"):
            lab.data.check("sort", lab.input("records", GIB), cluster.parts(output))
        return [unharmed, harmed]


def _many_jobs(at_a_time: int, lab: Lab) -> list[float]:
    source = lab.input("text", 64 * MIB)
    stored, outputs = lab.sengi.stored(source), [lab.new_name() for _ in range(_JOBS)]
    jobs = [lab.sengi.job("wordcount", stored, output) for output in outputs]
    with ThreadPoolExecutor(at_a_time) as pool:
        taken = seconds(lambda: list(pool.map(run, jobs)))
    for output in outputs:
        lab.data.check("wordcount", source, lab.sengi.parts(output))
    return [taken]


ROWS = [
    Row(
        "heal",
        [Measure("From kill -9 of one of five datanodes to full replication of 1 GiB", at_most=30)],
        {SENGI: _heal},
        most_rounds=1,
    ),
    Row(
        "sort-with-a-death",
        [
            Measure("Sort, 1 GiB, on five datanodes"),
            Measure("The same sort with one datanode killed halfway"),
        ],
        {SENGI: _sort_with_a_death},
        most_rounds=1,
    ),
    Row(
        "many-jobs",
        [Measure(f"{_JOBS} word counts of 64 MiB at once")],
        {SENGI: lambda lab: _many_jobs(_JOBS, lab), _ONE_BY_ONE: lambda lab: _many_jobs(1, lab)},
        most_rounds=1,
    ),
]
