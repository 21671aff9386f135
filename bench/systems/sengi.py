"""sengi as shipped, with no setting changed."""

import json
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.hosts import LOOPBACK, Host, Hosts
from bench.process import Command, run
from bench.systems.store import Shell


class Sengi(Shell):
    def __init__(self, owner: ExitStack, home: Path, binary: Path, hosts: Hosts) -> None:
        self._owner, self._home, self._binary, self._hosts = owner, home, binary, hosts
        if hosts == LOOPBACK:
            owner.callback(run, self.command("cluster", "down"))
            run(self.command("cluster", "up"))
        else:
            self._deploy()

    def as_client(self, program: Path, *arguments: str | Path) -> Command:
        """A program that finds this cluster through its environment."""
        return [*self._hosts.client.prefix, "env", f"SENGI_HOME={self._home}", program, *arguments]

    def command(self, *arguments: str | Path) -> Command:
        return self.as_client(self._binary, *arguments)

    def pids(self, role: str) -> list[int]:
        return [node["pid"] for node in self._status()[role]]

    def live_datanodes(self) -> int:
        return sum(node["live"] for node in self._status()["datanodes"])

    def fs(self, *arguments: str | Path) -> Command:
        return self.command("fs", *arguments)

    def job(self, *arguments: str | Path) -> Command:
        return self.command("run", *arguments)

    def streaming(self, *arguments: str | Path) -> Command:
        return self.command("streaming", *arguments)

    def webhdfs(self, path: str, operation: str) -> str:
        return f"{self.web}/webhdfs/v1{path}?op={operation}&delegation={self.token}"

    @cached_property
    def web(self) -> str:
        return str(self._status()["web"]).rstrip("/")

    @cached_property
    def token(self) -> str:
        return run(self.command("token")).stdout.strip()

    def _status(self) -> dict[str, Any]:
        return dict(json.loads(run(self.command("cluster", "status", "--json")).stdout))

    def _deploy(self) -> None:
        """Founds the cluster on one host and has each of the others join it."""
        address = self._hosts.namenode.address
        founder = self._node(self._hosts.namenode)
        run([*founder, "up", "--listen", address, "--datanodes", "0"])
        invitation = run([*founder, "invite", "datanode"]).stdout.strip()
        for host in self._hosts.datanodes:
            run([*self._node(host), "join", invitation])
        invitation = run([*founder, "invite", "admin", "bench"]).stdout.strip()
        run(self.command("cluster", "join", invitation))

    def _node(self, host: Host) -> Command:
        """`sengi cluster` on a host whose nodes stop when the owner closes."""
        home = f"SENGI_HOME={self._home}-{host.address}"
        command: Command = [*host.prefix, "env", home, self._binary, "cluster"]
        self._owner.callback(run, [*command, "down"])
        return command
