"""MapReduce jobs, beside DuckDB, Spark, Hadoop and the command-line tools."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench.data import GIB, GREP_PATTERN, KIB, MIB, Input
from bench.lab import Lab
from bench.process import CORES, Command, TrialError, busy_cpu_seconds, pipeline, run, seconds
from bench.row import SENGI, Measure, Row, Trial
from bench.systems.store import Shell
from bench.tools import PROGRAMS, PYTHON, RIPGREP, SORT

Source = Callable[[Lab], Input]
ONE_REPLICA = ["-D", "dfs.replication=1"]
_MAPPER, _REDUCER = PROGRAMS / "mapper.py", PROGRAMS / "reducer.py"


def shaped(shape: str, size: int) -> Source:
    return lambda lab: lab.input(shape, size)


def _sengi(lab: Lab) -> Shell:
    return lab.sengi


def _hadoop(lab: Lab) -> Shell:
    return lab.hdfs


def _time_job(lab: Lab, cluster: Shell, job: str, source: Input, options: Sequence[str]) -> float:
    stored, pattern = cluster.stored(source), [GREP_PATTERN] if job == "grep" else []
    with lab.output(cluster) as output:
        taken = seconds(lambda: run(cluster.job(job, *options, *pattern, stored, output)))
        lab.data.check(job, source, cluster.parts(output))
    return taken


def on_sengi(job: str, source: Source, *options: str) -> Trial:
    return lambda lab: [_time_job(lab, lab.sengi, job, source(lab), options)]


def _on_hadoop(job: str, source: Source) -> Trial:
    return lambda lab: [_time_job(lab, lab.hdfs, job, source(lab), [])]


def _on_spark(job: str, source: Source, lab: Lab) -> list[float]:
    lab.spark.warm_up(job, lab.input("records" if job == "sort" else "text", 16 * MIB).path)
    stored = lab.hdfs.stored(source(lab))
    with lab.output(lab.warm_hdfs) as output:
        taken = seconds(lambda: lab.spark.run(job, stored, output))
        lab.data.check(job, source(lab), lab.hdfs.parts(output))
    return [taken]


def _on_files(
    job: str, source: Source, tool: Callable[[Path, Path], Command], digest: str = ""
) -> Trial:
    def trial(lab: Lab) -> list[float]:
        data, output = source(lab), lab.new_file()
        lab.data.bring_into_memory(data)
        taken = seconds(lambda: run(tool(data.path, output)))
        lab.data.check(job, data, ["cat", output], digest)
        output.unlink()
        return [taken]

    return trial


def _duckdb(job: str, source: Path, target: Path) -> Command:
    return [PYTHON, PROGRAMS / "duckdb_job.py", job, source, target]


def _gnu_sort(source: Path, target: Path) -> Command:
    return [*SORT, "--buffer-size=4G", f"--parallel={CORES}", "--output", target, source]


def _ripgrep(source: Path, target: Path) -> Command:
    return pipeline([RIPGREP, "--only-matching", GREP_PATTERN, source], output=target)


def _python_pipeline(source: Path, target: Path) -> Command:
    mapper, reducer = [sys.executable, str(_MAPPER)], [sys.executable, str(_REDUCER)]
    return pipeline(["cat", source], mapper, [*SORT, "--buffer-size=4G"], reducer, output=target)


def _streaming(
    cluster_of: Callable[[Lab], Shell], job: str, source: Source, options: list[str], lab: Lab
) -> tuple[float, float, str]:
    """The job's time, the CPU time that the whole machine spent on it, and its report."""
    cluster, data = cluster_of(lab), source(lab)
    options = ["-D", f"mapreduce.job.reduces={CORES}", *options, "-input", cluster.stored(data)]
    spent: list[tuple[float, str]] = []

    def work(command: Command) -> None:
        before, report = busy_cpu_seconds(), run(command).stderr
        spent.append((busy_cpu_seconds() - before, report))

    with lab.output(cluster) as output:
        taken = seconds(partial(work, cluster.streaming(*options, "-output", output)))
        lab.data.check(job, data, cluster.parts(output))
    return taken, *spent[0]


def _streaming_cat(cluster_of: Callable[[Lab], Shell], lab: Lab) -> list[float]:
    options = ["-mapper", "cat", "-reducer", "cat"]
    return [_streaming(cluster_of, "shuffle", _RECORDS, options, lab)[0]]


def _python_on_hadoop(lab: Lab) -> list[float]:
    return [_streaming(_hadoop, "wordcount", _LESS_TEXT, _PYTHON_JOB, lab)[0]]


def _python_on_sengi(lab: Lab) -> list[float]:
    taken, cpu, report = _streaming(_sengi, "wordcount", _LESS_TEXT, _PYTHON_JOB, lab)
    counter = re.search(r"CPU ms\D+([\d,]+)", report)
    if not counter:
        raise TrialError(f"the scripts' counter is not in the job's report:\n{report}")
    return [taken, 100 * (1 - int(counter[1].replace(",", "")) / 1000 / cpu)]


_TEXT, _LESS_TEXT, _TINY_TEXT = (shaped("text", size) for size in (GIB, 256 * MIB, KIB))
_RECORDS = shaped("records", GIB)
_PYTHON_JOB = [
    *("-files", f"{_MAPPER},{_REDUCER}"),
    *("-mapper", f"{sys.executable} mapper.py", "-reducer", f"{sys.executable} reducer.py"),
]

WORD_COUNT = Row(
    "wordcount",
    [Measure("Word count, 1 GiB", times_better_than={"DuckDB": 3})],
    {
        SENGI: on_sengi("wordcount", _TEXT),
        "DuckDB": _on_files("wordcount", _TEXT, partial(_duckdb, "wordcount")),
        "Spark": partial(_on_spark, "wordcount", _TEXT),
        "Hadoop": _on_hadoop("wordcount", _TEXT),
    },
)
GREP = Row(
    "grep",
    [Measure("Grep, 1 GiB", times_better_than={"Spark": 10})],
    {
        SENGI: on_sengi("grep", _TEXT),
        "Spark": partial(_on_spark, "grep", _TEXT),
        "ripgrep": _on_files("grep", _TEXT, _ripgrep, digest="words"),
    },
)
TINY_JOB = Row(
    "tiny-job",
    [Measure("A 1 KB job", times_better_than={"Spark": 4})],
    {
        SENGI: on_sengi("wordcount", _TINY_TEXT),
        "Spark": partial(_on_spark, "wordcount", _TINY_TEXT),
        "Hadoop": _on_hadoop("wordcount", _TINY_TEXT),
    },
)
SORT_ONE_REPLICA = Row(
    "sort-1",
    [Measure("Sort, 1 GiB, one output replica", times_better_than={"DuckDB": 2})],
    {
        SENGI: on_sengi("sort", _RECORDS, *ONE_REPLICA),
        "DuckDB": _on_files("sort", _RECORDS, partial(_duckdb, "sort")),
        "GNU sort": _on_files("sort", _RECORDS, _gnu_sort),
    },
)
SORT_THREE_REPLICAS = Row(
    "sort-3",
    [Measure("Sort, 1 GiB, three output replicas", times_better_than={"Spark": 5})],
    {
        SENGI: on_sengi("sort", _RECORDS),
        "Spark": partial(_on_spark, "sort", _RECORDS),
        "Hadoop": _on_hadoop("sort", _RECORDS),
    },
)
STREAMING_CAT = Row(
    "streaming-cat",
    [Measure("Streaming cat/cat, 1 GiB", times_better_than={"Hadoop": 8})],
    {SENGI: partial(_streaming_cat, _sengi), "Hadoop": partial(_streaming_cat, _hadoop)},
)
STREAMING_PYTHON = Row(
    "streaming-python",
    [
        Measure("Streaming Python word count, 256 MiB", times_better_than={"Hadoop": 3}),
        Measure("Streaming Python word count, the engine's share of the CPU", "%", at_most=20),
    ],
    {
        SENGI: _python_on_sengi,
        "Hadoop": _python_on_hadoop,
        "shell pipeline": _on_files("wordcount", _LESS_TEXT, _python_pipeline),
    },
)
