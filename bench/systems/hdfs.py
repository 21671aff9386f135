"""A real HDFS, one JVM a node, with MapReduce's local job runner as its engine."""

import getpass
import json
import socket
from contextlib import ExitStack
from pathlib import Path
from xml.sax.saxutils import escape

from bench.data import Input
from bench.hosts import Host, Hosts
from bench.process import CORES, CURL, Command, Daemon, free_ports, run, wait_until
from bench.systems.store import Shell, Store
from bench.tools import CLASSES, JARS

LIKE_SENGI = {
    "dfs.encrypt.data.transfer": "true",
    "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
    "dfs.block.access.token.enable": "true",
    "dfs.datanode.synconclose": "true",
}
_TUNING = {
    "io.file.buffer.size": "131072",
    "dfs.heartbeat.interval": "1s",
    "dfs.namenode.redundancy.interval.seconds": "1s",
    "mapreduce.local.map.tasks.maximum": str(CORES),
    "mapreduce.local.reduce.tasks.maximum": str(CORES),
    "mapreduce.job.reduces": str(CORES),
    "mapreduce.task.io.sort.mb": "512",
    "mapreduce.task.io.sort.factor": "64",
    "mapreduce.client.completion.pollinterval": "50",
    "mapreduce.fileoutputcommitter.algorithm.version": "2",
}
_LOGGING = """log4j.rootLogger=WARN,errors
log4j.appender.errors=org.apache.log4j.ConsoleAppender
log4j.appender.errors.target=System.err
log4j.appender.errors.layout=org.apache.log4j.SimpleLayout
"""
_NAMENODE = "org.apache.hadoop.hdfs.server.namenode.NameNode"
_DATANODE = "org.apache.hadoop.hdfs.server.datanode.DataNode"
_JOB_HEAP = ["-XX:+UseParallelGC", f"-Xmx{2 * CORES}g"]


class Hdfs(Shell):
    """Formatted when made. `start` brings it up."""

    def __init__(self, owner: ExitStack, home: Path, hosts: Hosts, extra: dict[str, str]) -> None:
        self._owner, self._home, self._hosts = owner, home, hosts
        self.pids: list[int] = []
        rpc, http = (f"{hosts.namenode.address}:{port}" for port in free_ports(2))
        self.url, self._web = f"hdfs://{rpc}", f"http://{http}"
        self._configure(
            {
                "fs.defaultFS": self.url,
                "hadoop.tmp.dir": str(home / "tmp"),
                "mapreduce.jobtracker.staging.root.dir": str(home / "staging"),
                "dfs.namenode.http-address": http,
                **_TUNING,
                **extra,
            }
        )
        run(self._java(hosts.namenode, _NAMENODE, "-format"))

    def start(self) -> None:
        self._daemon("namenode", self._java(self._hosts.namenode, _NAMENODE))
        for number, host in enumerate(self._hosts.datanodes):
            settings = {
                "data.dir": self._home / f"data-{number}",
                "hostname": host.address,
                **dict.fromkeys(["address", "ipc.address", "http.address"], f"{host.address}:0"),
            }
            options = [f"-Ddfs.datanode.{key}={value}" for key, value in settings.items()]
            self._daemon(f"datanode-{number}", self._java(host, _DATANODE, *options))
        wait_until(f"HDFS in {self._home}", self._all_datanodes_are_live)

    def session(self) -> Daemon:
        command = self._java(self._hosts.client, "Session")
        return Daemon(self._owner, command, self._home / "session.log")

    def namenode_heap_bytes(self) -> int:
        """What is still in use after a full collection."""
        return int(run(["jcmd", str(self.pids[0]), "GC.class_histogram"]).stdout.split()[-1])

    def fs(self, *arguments: str | Path) -> Command:
        return self._java(self._hosts.client, "org.apache.hadoop.fs.FsShell", *arguments)

    def job(self, *arguments: str | Path) -> Command:
        name, *options, source, target = arguments
        return self._java(self._hosts.client, *_JOB_HEAP, "Jobs", *options, name, source, target)

    def streaming(self, *arguments: str | Path) -> Command:
        main = "org.apache.hadoop.streaming.HadoopStreaming"
        # The local job runner links shipped files into its working directory.
        inside: Command = ["env", "--chdir", self._home]
        return [*inside, *self._java(self._hosts.client, *_JOB_HEAP, main, *arguments)]

    def webhdfs(self, path: str, operation: str) -> str:
        return f"{self._web}/webhdfs/v1{path}?op={operation}&user.name={getpass.getuser()}"

    def _configure(self, settings: dict[str, str]) -> None:
        conf = self._home / "conf"
        # The daemons insist on these directories, which the published jars leave out.
        for application in ("hdfs", "datanode", "static"):
            (conf / "webapps" / application).mkdir(parents=True)
        properties = "".join(
            f"<property><name>{key}</name><value>{escape(value)}</value></property>\n"
            for key, value in settings.items()
        )
        for site in ("core", "hdfs", "mapred"):
            (conf / f"{site}-site.xml").write_text(f"<configuration>{properties}</configuration>")
        (conf / "log4j.properties").write_text(_LOGGING)
        # Java resolves names from this file alone, so that Hadoop never waits for DNS.
        everyone = [self._hosts.client, self._hosts.namenode, *self._hosts.datanodes]
        names = "".join(f"{host.address} host-{n}\n" for n, host in enumerate(everyone))
        (conf / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n{names}")

    def _java(self, host: Host, *arguments: str | Path) -> Command:
        conf = self._home / "conf"
        names = [f"-Djdk.net.hosts.file={conf}/hosts", "-Djava.net.preferIPv4Stack=true"]
        return [*host.prefix, "java", "-cp", f"{conf}:{CLASSES}:{JARS}/*", *names, *arguments]

    def _daemon(self, name: str, command: Command) -> None:
        self.pids.append(Daemon(self._owner, command, self._home / f"{name}.log").pid)

    def _all_datanodes_are_live(self) -> bool:
        url = f"{self._web}/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
        beans = json.loads(run([*self._hosts.client.prefix, *CURL, url]).stdout)["beans"]
        wanted = len(self._hosts.datanodes)
        return any(bean["NumLiveDataNodes"] == bean["NumStaleStorages"] + wanted for bean in beans)


class WarmHdfs(Store):
    """HDFS as a long-running Java program sees it, with its code already compiled."""

    def __init__(self, hdfs: Hdfs, warm_up: Path, scratch: Path) -> None:
        self._hdfs = hdfs
        self.session = hdfs.session()
        self.put(warm_up, "/warm-up")
        self.get("/warm-up", scratch)
        self.remove("/warm-up")
        scratch.unlink()

    def put(self, source: Path, target: str) -> None:
        self.session.ask("put", source, target)

    def get(self, source: str, target: Path) -> None:
        self.session.ask("get", source, target)

    def cat(self, path: str) -> Command:
        return self._hdfs.cat(path)

    def parts(self, directory: str) -> Command:
        return self._hdfs.parts(directory)

    def remove(self, path: str) -> None:
        self.session.ask("remove", path)

    def stored(self, source: Input) -> str:
        return self._hdfs.stored(source)
