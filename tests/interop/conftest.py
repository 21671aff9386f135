"""A throwaway cluster for each test module. $SENGI names the binary, by default the debug build."""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

SENGI = Path(os.environ.get("SENGI", Path(__file__).parents[2] / "target/debug/sengi")).resolve()


@dataclass
class Cluster:
    home: Path

    def command(self, *arguments: str) -> list[str]:
        return ["env", f"SENGI_HOME={self.home}", str(SENGI), *arguments]

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = self.command(*arguments)
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout

    def put(self, path: str, contents: bytes, *options: str) -> None:
        self.run("fs", "mkdir", "-p", path.rpartition("/")[0])
        self.run("fs", *options, "put", "-", path, stdin=contents)

    def token(self, *options: str) -> str:
        return self.run("token", *options).decode().strip()

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.run("cluster", "status", "--json")))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    cluster = Cluster(tmp_path_factory.mktemp("home"))
    (cluster.home / "sengi.toml").write_text("namenode.dead_after_ms = 6000\n")
    try:
        cluster.run("cluster", "up", "--datanodes=4", "--racks=2")
        yield cluster
    finally:
        cluster.run("cluster", "down")
