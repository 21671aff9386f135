"""Copying files in and out, beside HDFS and SeaweedFS."""

from collections.abc import Callable
from pathlib import Path

from bench.data import GIB, Input
from bench.lab import Lab
from bench.process import CURL, Command, run, seconds
from bench.row import BEST_PEER, SENGI, Measure, Row, Trial
from bench.systems.store import Shell, Store

CLI, WARM, SAFE = "HDFS command line", "HDFS warm JVM", "HDFS encrypted with fsync"
_SENGI_FS = "sengi fs"


class _OtherWay(Store):
    """A cluster that is copied to or from in another way."""

    def __init__(self, cluster: Shell) -> None:
        self._cluster = cluster

    def put(self, source: Path, target: str) -> None:
        self._cluster.put(source, target)

    def cat(self, path: str) -> Command:
        return self._cluster.cat(path)

    def parts(self, directory: str) -> Command:
        return self._cluster.parts(directory)

    def remove(self, path: str) -> None:
        self._cluster.remove(path)

    def stored(self, source: Input) -> str:
        return self._cluster.stored(source)


class _WebHdfs(_OtherWay):
    """A cluster as curl reaches it."""

    def put(self, source: Path, target: str) -> None:
        first_step = [*CURL, "--request", "PUT", "--write-out", "%{redirect_url}"]
        location = run([*first_step, self._cluster.webhdfs(target, "CREATE")]).stdout
        run([*CURL, "--upload-file", source, location])

    def get(self, source: str, target: Path) -> None:
        run([*CURL, "--location", "--output", target, self._cluster.webhdfs(source, "OPEN")])


class _OverQuic(_OtherWay):
    """sengi as it is read from a host that has no datanode."""

    def get(self, source: str, target: Path) -> None:
        run(self._cluster.fs("-D", "dfs.client.read.shortcircuit=false", "-get", source, target))


def _large_file(lab: Lab) -> Input:
    return lab.input("records", GIB)


def _small_files(lab: Lab) -> Input:
    return lab.data.small_files(lab.count(2000))


def put(store_of: Callable[[Lab], Store], source: Callable[[Lab], Input] = _large_file) -> Trial:
    def trial(lab: Lab) -> list[float]:
        store, data = store_of(lab), source(lab)
        lab.data.bring_into_memory(data)
        read = store.parts if data.path.is_dir() else store.cat
        with lab.output(store) as target:
            taken = seconds(lambda: store.put(data.path, target))
            lab.data.check("copy", data, read(target))
        return [taken]

    return trial


def _get(store_of: Callable[[Lab], Store]) -> Trial:
    def trial(lab: Lab) -> list[float]:
        store, data, target = store_of(lab), _large_file(lab), lab.new_file()
        stored = store.stored(data)
        taken = seconds(lambda: store.get(stored, target))
        lab.data.check("copy", data, ["cat", target])
        target.unlink()
        return [taken]

    return trial


def _webhdfs(name: str, title: str, copy: Callable[[Callable[[Lab], Store]], Trial]) -> Row:
    return Row(
        name,
        [Measure(title, times_better_than={"HDFS": 1, _SENGI_FS: 1 / 1.5})],
        {
            SENGI: copy(lambda lab: _WebHdfs(lab.sengi)),
            "HDFS": copy(lambda lab: _WebHdfs(lab.hdfs)),
            _SENGI_FS: copy(lambda lab: lab.sengi),
        },
    )


PUT = Row(
    "put",
    [Measure("Put, 1 GiB", times_better_than={CLI: 2, SAFE: 2.5})],
    {
        SENGI: put(lambda lab: lab.sengi),
        CLI: put(lambda lab: lab.hdfs),
        WARM: put(lambda lab: lab.warm_hdfs),
        SAFE: put(lambda lab: lab.safe_hdfs),
    },
)
GET = Row(
    "get",
    [Measure("Get, 1 GiB, to a file", times_better_than={BEST_PEER: 2})],
    {
        SENGI: _get(lambda lab: lab.sengi),
        "sengi over QUIC": _get(lambda lab: _OverQuic(lab.sengi)),
        CLI: _get(lambda lab: lab.hdfs),
        WARM: _get(lambda lab: lab.warm_hdfs),
        "SeaweedFS": _get(lambda lab: lab.seaweed),
    },
)
SMALL_FILES = Row(
    "small-files",
    [Measure("Put, 2,000 files of 4 KiB", times_better_than={"SeaweedFS": 2})],
    {
        SENGI: put(lambda lab: lab.sengi, _small_files),
        "SeaweedFS": put(lambda lab: lab.seaweed, _small_files),
        WARM: put(lambda lab: lab.warm_hdfs, _small_files),
    },
)
WEBHDFS_READ = _webhdfs("webhdfs-read", "WebHDFS read, 1 GiB", _get)
WEBHDFS_WRITE = _webhdfs("webhdfs-write", "WebHDFS write, 1 GiB", put)
