"""What trials work with. Each system starts when a trial first asks for it, outside any timing."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from bench.data import KIB, MIB, Data, Input
from bench.hosts import LOOPBACK, Hosts, Network
from bench.systems.hdfs import LIKE_SENGI, Hdfs, WarmHdfs
from bench.systems.seaweed import Seaweed
from bench.systems.sengi import Sengi
from bench.systems.spark import Spark
from bench.systems.store import Store
from bench.tools import CACHE, Build

_LONGEST_DELETE_SECONDS = 4


class Lab(ExitStack):
    """Closing it stops its systems and deletes their data."""

    def __init__(self, build: Build, shrink: int) -> None:
        super().__init__()
        self.build, self.shrink = build, shrink
        self.data = Data(build.example("bench-data"))
        self._scratch = Path(tempfile.mkdtemp(prefix="run-", dir=CACHE))
        self.callback(shutil.rmtree, self._scratch)
        self._outputs = 0

    def apart(self) -> "Lab":
        """Another lab, for a trial that needs systems which have done nothing yet."""
        return Lab(self.build, self.shrink)

    def input(self, shape: str, size: int) -> Input:
        return self.data.file(shape, max(size // self.shrink, KIB))

    def count(self, full: int) -> int:
        return max(full // self.shrink, 20)

    def new_name(self) -> str:
        """A path in any cluster that nothing has used."""
        self._outputs += 1
        return f"/output-{self._outputs}"

    @contextmanager
    def output(self, store: Store) -> Iterator[str]:
        """A new path that is removed afterwards.

        Clusters free blocks in the background, which must not slow the next contestant.
        """
        path, free = self.new_name(), shutil.disk_usage(self._scratch).free
        yield path
        store.remove(path)
        deadline = time.monotonic() + _LONGEST_DELETE_SECONDS
        while (
            shutil.disk_usage(self._scratch).free < free - 64 * MIB and time.monotonic() < deadline
        ):
            time.sleep(0.05)

    def new_file(self) -> Path:
        return self._scratch / self.new_name().lstrip("/")

    def new_directory(self) -> Path:
        directory = self.new_file()
        directory.mkdir()
        return directory

    def new_sengi(self, hosts: Hosts) -> Sengi:
        return Sengi(self, self.new_directory(), self.build.sengi, hosts)

    @cached_property
    def sengi(self) -> Sengi:
        return self.new_sengi(LOOPBACK)

    @cached_property
    def sengi_on_ethernet(self) -> Sengi:
        return self.new_sengi(self._ethernet.hosts)

    @cached_property
    def slow_network(self) -> Network:
        return Network(self, "slow", datanodes=6)

    @cached_property
    def sengi_on_slow_network(self) -> Sengi:
        return self.new_sengi(self.slow_network.hosts)

    @cached_property
    def hdfs(self) -> Hdfs:
        return self._started_hdfs(LOOPBACK, {})

    @cached_property
    def warm_hdfs(self) -> WarmHdfs:
        return self._warm(self.hdfs)

    @cached_property
    def safe_hdfs(self) -> WarmHdfs:
        return self._warm(self._started_hdfs(LOOPBACK, LIKE_SENGI))

    @cached_property
    def safe_hdfs_on_ethernet(self) -> WarmHdfs:
        return self._warm(self._started_hdfs(self._ethernet.hosts, LIKE_SENGI))

    @cached_property
    def spark(self) -> Spark:
        return Spark(self, self.new_directory(), self.hdfs)

    @cached_property
    def seaweed(self) -> Seaweed:
        seaweed = Seaweed(self, self.new_directory())
        seaweed.start()
        # Its first writes stall for seconds while it makes volumes.
        seaweed.put(self.data.small_files(self.count(2000)).path, "/warm-up")
        return seaweed

    @cached_property
    def _ethernet(self) -> Network:
        return Network(self, "ethernet", datanodes=3)

    def _started_hdfs(self, hosts: Hosts, settings: dict[str, str]) -> Hdfs:
        hdfs = Hdfs(self, self.new_directory(), hosts, settings)
        hdfs.start()
        return hdfs

    def _warm(self, hdfs: Hdfs) -> WarmHdfs:
        return WarmHdfs(hdfs, self.input("records", 128 * MIB).path, self.new_file())
