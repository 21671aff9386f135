"""SeaweedFS: a master, three volume servers and a filer, keeping three copies of everything."""

import json
from contextlib import ExitStack
from pathlib import Path

from bench.process import CURL, Command, Daemon, free_ports, run, wait_until
from bench.systems.store import Store
from bench.tools import WEED

_THREE_COPIES = "002"


class Seaweed(Store):
    def __init__(self, owner: ExitStack, home: Path) -> None:
        self._owner, self._home = owner, home
        self._ports = free_ports(10)
        self.pids: list[int] = []

    def start(self) -> None:
        alone = ["-peers=none", "-telemetry=false", f"-defaultReplication={_THREE_COPIES}"]
        port, grpc = self._serve("master", "master", "-mdir=.", "-volumeSizeLimitMB=1024", *alone)
        master = f"-master=127.0.0.1:{port}.{grpc}"
        # A server that finds no master sleeps for seconds before it tries again.
        status = f"http://127.0.0.1:{port}/dir/status"
        wait_until("SeaweedFS's master", lambda: run([*CURL, status]))
        for number in range(3):
            self._serve(f"volume-{number}", "volume", master, "-dir=.", "-max=50")
        wait_until("volume servers", lambda: run([*CURL, status]).stdout.count('"Url"') == 3)
        options = ["-defaultStoreDir=.", "-localSocket=filer.sock"]
        port, grpc = self._serve("filer", "filer", master, *options)
        self._filer = f"http://127.0.0.1:{port}"
        first_write: Command = [*CURL, "--upload-file", __file__, f"{self._filer}/first"]
        wait_until("SeaweedFS to take a file", lambda: run(first_write))

    def put(self, source: Path, target: str) -> None:
        if source.is_dir():
            last = sum(1 for _ in source.iterdir()) - 1
            files = f"{source}/part-[000000-{last:06}]"
            at_once = ["--parallel", "--no-progress-meter", "--parallel-max", "16"]
            run([*CURL, *at_once, "--upload-file", files, f"{self._filer}{target}/"])
        else:
            run([*CURL, "--upload-file", source, f"{self._filer}{target}"])

    def get(self, source: str, target: Path) -> None:
        run([*self.cat(source), "--output", target])

    def cat(self, path: str) -> Command:
        return [*CURL, f"{self._filer}{path}"]

    def parts(self, directory: str) -> Command:
        listing = [*self.cat(f"{directory}/?limit=100000"), "--header", "Accept: application/json"]
        entries = json.loads(run(listing).stdout)["Entries"]
        return [*CURL, *(self._filer + entry["FullPath"] for entry in entries)]

    def remove(self, path: str) -> None:
        run([*self.cat(f"{path}?recursive=true"), "--request", "DELETE"])

    def _serve(self, name: str, role: str, *options: str) -> tuple[int, int]:
        port, grpc = self._ports.pop(), self._ports.pop()
        listen = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-port={port}", f"-port.grpc={grpc}"]
        (self._home / name).mkdir()
        command: Command = [WEED, "-logtostderr", role, *listen, *options]
        self.pids.append(Daemon(self._owner, command, self._home / name / f"{name}.log").pid)
        return port, grpc
