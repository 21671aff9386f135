"""Seeded inputs, kept between runs, and the checks of outputs against them."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, TrialError, pipeline, run
from bench.tools import CACHE

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
GREP_PATTERN = "xyz[a-z]*"
SMALL_FILE_BYTES = 4 * KIB


@dataclass(frozen=True)
class Input:
    """A file or a directory, and the plain file that holds the same bytes."""

    path: Path
    plain: Path


class Data:
    def __init__(self, tool: Path) -> None:
        self._tool = tool
        self._directory = CACHE / "data"
        self._directory.mkdir(parents=True, exist_ok=True)
        self._digests: dict[str, str] = {}

    def file(self, shape: str, size: int) -> Input:
        make: Command = [self._tool, "make", shape, str(size)]
        path = self._kept(f"{shape}-{size}", lambda new: run(pipeline(make, output=new)))
        return Input(path, path)

    def gzipped(self, source: Input, pieces: int) -> Input:
        """A directory of gzip files, since one such file cannot be split among maps."""
        options = [f"--number=l/{pieces}", "--filter=gzip -1 > $FILE.gz"]
        return self._split(source, f"gzip-{pieces}", options)

    def in_pieces(self, source: Input, pieces: int) -> Input:
        return self._split(source, f"in-{pieces}", [f"--number=l/{pieces}"])

    def small_files(self, count: int) -> Input:
        source = self.file("records", count * SMALL_FILE_BYTES)
        return self._split(source, "small", [f"--bytes={SMALL_FILE_BYTES}"])

    def bring_into_memory(self, source: Input) -> None:
        run(["find", source.path, "-type", "f", "-exec", "cksum", "{}", "+"])

    def check(self, job: str, source: Input, read: Command, digest: str = "") -> None:
        """Fails unless what `read` prints is what `job` must make of `source`."""
        everything: Command = ["cat", source.plain]
        matches: Command = ["grep", "-o", GREP_PATTERN, source.plain]
        items, of_input, of_output = {
            "copy": (everything, "bytes", "bytes"),
            "shuffle": (everything, "lines", "lines"),
            "sort": (everything, "lines", "sorted"),
            "wordcount": (everything, "words", "counts"),
            "grep": (matches, "words", "counts"),
        }[job]
        key = f"{job} {source.plain}"
        if key not in self._digests:
            self._digests[key] = self._digest(items, of_input)
        found = self._digest(read, digest or of_output)
        if found != self._digests[key]:
            raise TrialError(f"wrong output of {key}: {found}, not {self._digests[key]}")

    def _digest(self, read: Command, kind: str) -> str:
        return run(pipeline(read, [self._tool, "digest", kind])).stdout.strip()

    def _split(self, source: Input, suffix: str, options: list[str]) -> Input:
        def split(new: Path) -> None:
            new.mkdir()
            run(["split", "--numeric-suffixes", "-a", "6", *options, source.path, new / "part-"])

        return Input(self._kept(f"{source.path.name}-{suffix}", split), source.plain)

    def _kept(self, name: str, make: Callable[[Path], object]) -> Path:
        path, unfinished = self._directory / name, self._directory / "unfinished"
        if not path.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            make(unfinished / name)
            (unfinished / name).rename(path)
        return path
