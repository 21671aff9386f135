"""Where a cluster's processes run: all on loopback, or each in a network namespace of its own."""

import json
import os
from contextlib import ExitStack
from dataclasses import dataclass

from bench.process import Command, run


@dataclass(frozen=True)
class Host:
    address: str
    prefix: Command = ()


@dataclass(frozen=True)
class Hosts:
    client: Host
    namenode: Host
    datanodes: list[Host]


_LOCALHOST = Host("127.0.0.1")
LOOPBACK = Hosts(_LOCALHOST, _LOCALHOST, [_LOCALHOST] * 3)


class Network:
    """Hosts on one bridge, with a 1,500-byte MTU and no route to anywhere else. Needs root."""

    def __init__(self, owner: ExitStack, name: str, datanodes: int) -> None:
        self._owner = owner
        self._name = f"sengi-bench-{os.getpid()}-{name}"
        self._switch = self._namespace("switch")
        run([*self._switch, "ip", "link", "add", "bridge0", "up", "type", "bridge"])
        client, namenode, *rest = (self._host(number) for number in range(1, datanodes + 3))
        self.hosts = Hosts(client, namenode, rest)

    def limit_datanodes(self, megabits: int) -> None:
        """Caps what each datanode can send in a second."""
        bucket = ["tbf", "rate", f"{megabits}mbit", "burst", "256k", "latency", "50ms"]
        for host in self.hosts.datanodes:
            run([*host.prefix, "tc", "qdisc", "replace", "dev", "eth0", "root", *bucket])

    def bytes_moved(self) -> int:
        links = json.loads(run([*self._switch, "ip", "-json", "-stats", "link"]).stdout)
        return sum(link["stats64"]["rx"]["bytes"] for link in links if "master" in link)

    def _namespace(self, suffix: str) -> Command:
        name = f"{self._name}-{suffix}"
        run(["ip", "netns", "add", name])
        self._owner.callback(run, ["ip", "netns", "delete", name])
        return ["ip", "netns", "exec", name]

    def _host(self, number: int) -> Host:
        host = Host(f"10.77.0.{number}", self._namespace(str(number)))
        port = ["ip", "link", "add", f"port{number}", "up", "master", "bridge0", "type", "veth"]
        run([*self._switch, *port, "peer", "eth0", "netns", host.prefix[-1]])
        run([*host.prefix, "ip", "address", "add", f"{host.address}/24", "dev", "eth0"])
        run([*host.prefix, "ip", "link", "set", "eth0", "up", "mtu", "1500"])
        run([*host.prefix, "ip", "link", "set", "lo", "up"])
        return host
