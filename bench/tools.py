"""Knows where every program is, builds sengi's, and installs the peers outside the repository."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, run

BENCH = Path(__file__).resolve().parent
PROGRAMS = BENCH / "programs"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sengi-bench"
JARS = CACHE / "hadoop"
CLASSES = CACHE / "classes"
PYTHON = CACHE / "python/bin/python"
WEED = CACHE / "tools/bin/weed"
RIPGREP = CACHE / "tools/bin/rg"
SORT: Command = ["env", "LC_ALL=C", CACHE / "tools/bin/sort"]

_PYPI = ["duckdb==2.0.1", "pyspark==4.3.0"]
_CONDA = ["seaweedfs=4.18", "ripgrep", "coreutils"]
_EXAMPLES = ["bench-data", "namenode-calls", "namenode-size", "word_count", "departures"]


@dataclass(frozen=True)
class Build:
    """A directory of cargo's output."""

    directory: Path

    @property
    def sengi(self) -> Path:
        return self.directory / "sengi"

    def example(self, name: str) -> Path:
        return self.directory / "examples" / name


def build() -> Build:
    target = BENCH.parent / "target"
    examples = [f"--example={name}" for name in _EXAMPLES]
    command = ["cargo", "build", "--release", f"--target-dir={target}", "--bin=sengi", *examples]
    subprocess.run(command, cwd=BENCH.parent, check=True)
    return Build(target / "release")


def install_peers() -> None:
    """Does each step again only when what it is made from has changed."""
    pom = BENCH / "java/pom.xml"
    sources = sorted(pom.parent.glob("*.java"))
    _once("python", str(_PYPI), [sys.executable, "-m", "venv", PYTHON.parents[1]])
    _once("pypi", str(_PYPI), [PYTHON, "-m", "pip", "install", *_PYPI])
    conda: Command = ["micromamba", "create", "-y", "-c", "conda-forge", "-p", WEED.parents[1]]
    _once("conda", str(_CONDA), [*conda, *_CONDA])
    maven: Command = ["mvn", "-B", "-f", pom, "dependency:copy-dependencies"]
    _once(
        "hadoop", pom.read_text(), [*maven, "-DincludeScope=runtime", f"-DoutputDirectory={JARS}"]
    )
    javac: Command = ["javac", "-proc:none", "-cp", JARS / "*", "-d", CLASSES, *sources]
    _once("classes", "".join(source.read_text() for source in sources), javac)


def peer_versions() -> list[str]:
    return [
        *(jar.stem for name in ("hdfs", "streaming") for jar in JARS.glob(f"hadoop-{name}-[0-9]*")),
        run(["java", "--version"]).stdout.splitlines()[0],
        *(package.replace("==", " ") for package in _PYPI),
        "SeaweedFS " + run([WEED, "version"]).stdout.split()[2],
        run([*SORT, "--version"]).stdout.splitlines()[0],
        run([RIPGREP, "--version"]).stdout.splitlines()[0],
    ]


def _once(name: str, recipe: str, command: Command) -> None:
    stamp = CACHE / f"{name}.installed"
    if stamp.exists() and stamp.read_text() == recipe:
        return
    print(f"installing {name} in {CACHE}", file=sys.stderr)
    CACHE.mkdir(parents=True, exist_ok=True)
    run(command)
    stamp.write_text(recipe)
