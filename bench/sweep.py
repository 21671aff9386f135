"""Times every command, format, codec and aggregate, each beside the plain case of its kind."""

import argparse
import os
import re
import sys
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench import tools
from bench.data import GIB
from bench.lab import Lab
from bench.process import TrialError, run, seconds
from bench.scores import rounded

_PLAN = tomllib.loads((tools.BENCH / "sweep.toml").read_text())
_SIZES = {"1KB": 1000, "100MB": 100_000_000, "10GiB": 10 * GIB}


@dataclass(frozen=True)
class Case:
    group: str
    title: str
    input: str
    run: str
    result: str
    expected: str
    digests: str = "lines lines"
    large: bool = False


def _cases() -> list[Case]:
    return [
        Case(group["name"], **group["usually"] | case)
        for group in _PLAN["group"]
        for case in group["cases"]
    ]


class _Sweep:
    """A cluster, and inputs of one size."""

    def __init__(self, lab: Lab, size: int) -> None:
        self._lab, self._size, self._data = lab, size, lab.new_directory()
        self._stored = ""
        self._digest = cache(self._digest_of)
        self._script(
            "",
            f"cd {self._data} && sengi pipes --sdk sdk && c++ -O2 {tools.PROGRAMS}/words.cc"
            " -Isdk/include -Lsdk/lib -lhadooppipes -lhadooputils -o words"
            " && sengi fs put words /pipes-words",
        )

    def time(self, case: Case) -> float:
        self._store(case.input)
        of_result, of_expected = case.digests.split()
        source = "" if "$DATA" in case.expected else case.input
        expected = self._digest(source, case.expected, of_expected)
        try:
            taken = seconds(lambda: self._script(case.input, case.run))
            found = self._digest_of(case.input, case.result, of_result)
        finally:
            self._script("", "sengi fs rm -r -f -skipTrash $OUT; rm -rf $COPY")
        if found != expected:
            raise TrialError(f"{case.title} gave {found}, not {expected}")
        return taken

    def _digest_of(self, source: str, script: str, kind: str) -> str:
        return self._script(source, f"{{ {script}; }} | bench-data digest {kind}")

    def _store(self, source: str) -> None:
        """Only one input is kept in the cluster, or here if it is large, to fit the disk."""
        if source != self._stored:
            self._make(source)
            for other in _PLAN["inputs"].keys() - {source} if self._size > GIB else ():
                self._script(other, "rm -rf $FILE")
            self._script(source, "sengi fs rm -r -f -skipTrash $IN; sengi fs put $FILE $IN")
            self._stored = source

    def _make(self, source: str) -> None:
        if not (self._data / source).exists():
            recipe = _PLAN["inputs"][source]
            for earlier in re.findall(r"\$DATA/(\w+)", recipe):
                self._make(earlier)
            self._script(source, recipe)

    def _script(self, source: str, script: str) -> str:
        build, sengi = self._lab.build.directory, self._lab.sengi
        variables = {
            "PATH": f"{build}:{build / 'examples'}:{os.environ['PATH']}",
            "LC_ALL": "C",
            "SIZE": self._size,
            "DATA": self._data,
            "FILE": self._data / source,
            "COPY": self._data / "copy",
            "SENGI_CLIENT_REPLICATION": 3 if self._size <= GIB else 1,
            "IN": "/in",
            "OUT": "/out",
            "WEB": sengi.web,
            "TOKEN": sengi.token,
        }
        assignments = [f"{name}={value}" for name, value in variables.items()]
        bash = ["bash", "-eo", "pipefail", "-c", _PLAN["prelude"] + script]
        return run(sengi.as_client(Path("env"), *assignments, *bash)).stdout


def _table(times: dict[Case, dict[str, float]], sizes: list[str]) -> str:
    lines = [f"| Case | {' | '.join(sizes)} |", "| --- " * (len(sizes) + 1) + "|"]
    plain: dict[str, dict[str, float]] = {}
    for case, taken in times.items():
        if case.group not in plain:
            lines.append(f"| **{case.group}** " + "| " * len(sizes) + "|")
        base = plain.setdefault(case.group, taken)
        cells = [
            f"{rounded(taken[size], 2)} s ({taken[size] / base.get(size, taken[size]):.1f}x)"
            if size in taken
            else ""
            for size in sizes
        ]
        lines.append(f"| {case.title} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m bench.sweep", description=__doc__)
    parser.add_argument("sizes", nargs="+", choices=_SIZES)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the cases' titles")
    parser.add_argument("--built", type=Path, metavar="DIR", help="use this cargo output")
    arguments = parser.parse_args()
    build = tools.Build(arguments.built.resolve()) if arguments.built else tools.build()
    chosen = [case for case in _cases() if re.search(arguments.only, case.title)]
    times: dict[Case, dict[str, float]] = {case: {} for case in chosen}
    failures = 0
    for size in arguments.sizes:
        with Lab(build, 1) as lab:
            sweep, is_large = _Sweep(lab, _SIZES[size]), _SIZES[size] > GIB
            for case in (case for case in chosen if case.large or not is_large):
                try:
                    times[case][size] = sweep.time(case)
                    print(f"{size}: {case.title}: {times[case][size]:.3f} s", file=sys.stderr)
                except TrialError as error:
                    failures += 1
                    print(f"{size}: {case.title} FAILED: {str(error)[-500:]}", file=sys.stderr)
    print(_table(times, arguments.sizes))
    return int(failures > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (TrialError, OSError) as error:
        sys.exit(f"bench: {error}")
