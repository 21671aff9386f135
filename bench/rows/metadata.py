"""The namespace's speed and size, and what a cluster costs before it does any work."""

import json
import time
from collections.abc import Callable

from bench.hosts import LOOPBACK
from bench.lab import Lab
from bench.process import TrialError, run, seconds, settle
from bench.row import BEST_PEER, SENGI, Measure, Row, Trial
from bench.systems.hdfs import Hdfs
from bench.systems.seaweed import Seaweed
from bench.systems.store import Shell
from bench.usage import resident_mib

_CALLS = ["stat", "mkdir", "rename", "delete", "create"]
_CALLS_OF_EACH_KIND = 20_000
_SETTLING_SECONDS = 1
_SIZE_MEASURES = {
    "bytes_per_file": Measure("Namenode memory for each of 10 million files", "bytes", at_most=150),
    "first_answer_s": Measure("That namenode, from kill -9 to its first answer"),
    "restart_s": Measure("The same until 1,000 datanodes have reported", at_most=15),
    "wait_in_reports_ms": Measure("Its longest call during those reports", "ms", at_most=100),
    "wait_in_checkpoint_ms": Measure(
        "The same in a full checkpoint and a backup", "ms", at_most=100
    ),
    "wait_in_connections_ms": Measure("The same when all datanodes first connect at once", "ms"),
    "job_s": Measure("A job of 100,000 maps and 1,000 reducers on it"),
    "wait_in_job_ms": Measure("Its longest call during that job", "ms"),
}


def _list(cluster_of: Callable[[Lab], Shell]) -> Trial:
    def trial(lab: Lab) -> list[float]:
        cluster, files = cluster_of(lab), 20
        command = cluster.fs("-ls", cluster.stored(lab.data.small_files(files)))
        listings: list[str] = []
        taken = seconds(lambda: listings.append(run(command).stdout))
        if listings[0].count("/part-") != files:
            raise TrialError(f"wrong listing:\n{listings[0]}")
        return [taken]

    return trial


def _calls_on_sengi(lab: Lab) -> list[float]:
    generator, root = lab.build.example("namenode-calls"), lab.new_name()
    count = str(lab.count(_CALLS_OF_EACH_KIND))
    settle()
    rates = json.loads(run(lab.sengi.as_client(generator, root, count)).stdout)
    lab.sengi.remove(root)
    return [rates[call] for call in _CALLS]


def _calls_on_hdfs(lab: Lab) -> list[float]:
    root, session = lab.new_name(), lab.warm_hdfs.session
    settle()
    rates = session.ask("calls", root, lab.count(_CALLS_OF_EACH_KIND))
    lab.warm_hdfs.remove(root)
    return [rates[call] for call in _CALLS]


def _memory_of_sengi(lab: Lab) -> list[float]:
    files, maps = (max(lab.count(full) // 1000, 1) * 1000 for full in (10_000_000, 100_000))
    sizes = map(str, (files, lab.count(1000), maps))
    found = json.loads(run([lab.build.example("namenode-size"), lab.build.sengi, *sizes]).stdout)
    return [found[key] for key in _SIZE_MEASURES]


def _memory_of_hdfs(lab: Lab) -> list[float]:
    session, files = lab.warm_hdfs.session, lab.count(50_000)
    before = lab.hdfs.namenode_heap_bytes()
    session.ask("touch", lab.new_name(), files)
    return [(lab.hdfs.namenode_heap_bytes() - before) / files]


def _idle(taken: float, pids: list[int]) -> list[float]:
    time.sleep(_SETTLING_SECONDS)
    return [taken, resident_mib(pids)]


def _start_sengi(lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        taken = seconds(lambda: fresh.sengi)
        return _idle(taken, fresh.sengi.pids("namenodes") + fresh.sengi.pids("datanodes"))


def _start_seaweed(lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        seaweed = Seaweed(fresh, fresh.new_directory())
        return _idle(seconds(seaweed.start), seaweed.pids)


def _start_hdfs(lab: Lab) -> list[float]:
    with lab.apart() as fresh:
        hdfs = Hdfs(fresh, fresh.new_directory(), LOOPBACK, {})
        return _idle(seconds(hdfs.start), hdfs.pids)


LIST = Row(
    "ls",
    [Measure("fs ls", times_better_than={"HDFS": 50})],
    {SENGI: _list(lambda lab: lab.sengi), "HDFS": _list(lambda lab: lab.hdfs)},
)
CALLS = Row(
    "namenode-calls",
    [Measure(f"Namenode {call}, 16 at a time", "calls/s", {"HDFS": 3}) for call in _CALLS],
    {SENGI: _calls_on_sengi, "HDFS": _calls_on_hdfs},
)
MEMORY = Row(
    "namenode-size",
    list(_SIZE_MEASURES.values()),
    {SENGI: _memory_of_sengi, "HDFS, empty file": _memory_of_hdfs},
    most_rounds=1,
)
START = Row(
    "start",
    [
        Measure("Cluster start", times_better_than={BEST_PEER: 4}),
        Measure("Idle memory", "MiB", times_better_than={BEST_PEER: 8}),
    ],
    {SENGI: _start_sengi, "SeaweedFS": _start_seaweed, "HDFS": _start_hdfs},
)
