"""Rows in which every node is a host of its own, in a network namespace."""

from functools import partial

from bench.data import GIB, GREP_PATTERN, MIB
from bench.lab import Lab
from bench.process import run, seconds
from bench.row import SENGI, Measure, Row
from bench.rows.files import SAFE, put

_MEGABITS = 200
_BLOCKS = 64
_WITHOUT_LOCALITY = "sengi without locality"


def _grep_on_slow_links(locality: str, lab: Lab) -> list[float]:
    network, cluster = lab.slow_network, lab.sengi_on_slow_network
    source, output = lab.input("text", GIB), lab.new_name()
    stored = cluster.stored(lab.data.in_pieces(source, _BLOCKS))
    network.limit_datanodes(_MEGABITS)
    option = f"sengi.scheduler.locality={locality}"
    before = network.bytes_moved()
    taken = seconds(lambda: run(cluster.job("grep", "-D", option, GREP_PATTERN, stored, output)))
    moved = network.bytes_moved() - before
    lab.data.check("grep", source, cluster.parts(output))
    return [taken, moved / MIB]


PUT_ON_ETHERNET = Row(
    "put-1500",
    [Measure("Put, 1 GiB, between hosts with a 1,500-byte MTU", times_better_than={SAFE: 1.5})],
    {
        SENGI: put(lambda lab: lab.sengi_on_ethernet),
        SAFE: put(lambda lab: lab.safe_hdfs_on_ethernet),
    },
)
LOCALITY = Row(
    "locality",
    [
        Measure(f"Grep, 1 GiB, six hosts on {_MEGABITS} Mbit/s links"),
        Measure("Bytes that this grep moves between hosts", "MiB"),
    ],
    {
        SENGI: partial(_grep_on_slow_links, "true"),
        _WITHOUT_LOCALITY: partial(_grep_on_slow_links, "false"),
    },
)
