"""sengi alone on large inputs, with each process's peak memory. Each trial has a new cluster."""

import time
from functools import partial

from bench.data import GIB
from bench.lab import Lab
from bench.process import Command, run
from bench.row import SENGI, Measure, Row, Trial
from bench.rows.jobs import ONE_REPLICA
from bench.usage import peaks_mib

_LIMITED = [*ONE_REPLICA, "-D", "sengi.task.memory.mb=256"]
_TENTH = "sengi on 1 GiB"
_PROCESSES = ["the command", "the namenode", "a datanode", "a task"]


def _watched(lab: Lab, command: Command) -> list[float]:
    daemons = lab.sengi.pids("namenodes"), lab.sengi.pids("datanodes")
    run(["sync"])
    start = time.perf_counter()
    peaks = peaks_mib(command, *daemons)
    return [time.perf_counter() - start, *peaks]


def _put(lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        source = fresh.input("records", 10 * GIB)
        figures = _watched(fresh, fresh.sengi.fs("-put", source.path, "/file"))
        lab.data.check("copy", source, fresh.sengi.cat("/file"))
        return figures[:-1]


def _get(lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        source, target = fresh.input("records", 10 * GIB), fresh.new_file()
        run(fresh.sengi.fs(*ONE_REPLICA, "-put", source.path, "/file"))
        figures = _watched(fresh, fresh.sengi.fs("-get", "/file", target))
        lab.data.check("copy", source, ["cat", target])
        return figures[:-1]


def _job(job: str, shape: str, size: int, lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        source = fresh.input(shape, size)
        run(fresh.sengi.fs(*ONE_REPLICA, "-put", source.path, "/input"))
        figures = _watched(fresh, fresh.sengi.job(job, *_LIMITED, "/input", "/output"))
        lab.data.check(job, source, fresh.sengi.parts("/output"))
        return figures


def _peaks(title: str) -> list[Measure]:
    return [Measure(f"{title}: peak of {process}", "MiB", at_most=256) for process in _PROCESSES]


def _row(name: str, title: str, trial: Trial) -> Row:
    return Row(name, [Measure(title), *_peaks(title)], {SENGI: trial}, most_rounds=1)


ROWS = [
    _row(
        "memory-distinct",
        "Word count of 1 GiB of distinct words",
        partial(_job, "wordcount", "distinct", GIB),
    ),
    _row(
        "memory-skewed", "Sort of 1 GiB, half under one key", partial(_job, "sort", "skewed", GIB)
    ),
    Row(
        "sort-10g",
        [Measure("Sort of 10 GiB", times_better_than={_TENTH: 1 / 12}), *_peaks("Sort of 10 GiB")],
        {
            SENGI: partial(_job, "sort", "records", 10 * GIB),
            _TENTH: partial(_job, "sort", "records", GIB),
        },
    ),
    _row("put-10g", "Put of 10 GiB", _put),
    _row("get-10g", "Get of 10 GiB", _get),
]
