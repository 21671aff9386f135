"""A warm Spark session on all cores, reading and writing HDFS."""

from contextlib import ExitStack
from pathlib import Path

from bench.data import GREP_PATTERN
from bench.process import CORES, Command, Daemon
from bench.systems.hdfs import Hdfs
from bench.tools import PROGRAMS, PYTHON


class Spark:
    def __init__(self, owner: ExitStack, home: Path, hdfs: Hdfs) -> None:
        self._warm: set[str] = set()
        environment = ["env", "SPARK_LOCAL_IP=127.0.0.1", f"SPARK_LOCAL_DIRS={home}"]
        program: Command = [PYTHON, PROGRAMS / "spark_session.py", hdfs.url, str(CORES)]
        self._session = Daemon(owner, [*environment, *program], home / "spark.log")

    def warm_up(self, job: str, sample: Path) -> None:
        """Has the JVM compile the job's code, the first time that the job is named."""
        if job not in self._warm:
            self._warm.add(job)
            for attempt in range(2):
                self.run(job, sample.as_uri(), f"/warm-{job}/{attempt}")

    def run(self, job: str, source: str, target: str) -> None:
        self._session.ask(job, source, target, GREP_PATTERN)
