"""What the rows need of any file system, so that one trial serves every contestant."""

from abc import ABC, abstractmethod
from pathlib import Path

from bench.data import Input
from bench.process import Command, run


class Store(ABC):
    _stored: Input | None = None

    @abstractmethod
    def put(self, source: Path, target: str) -> None:
        """Copies a file or a directory in."""

    @abstractmethod
    def get(self, source: str, target: Path) -> None:
        """Copies a file out."""

    @abstractmethod
    def cat(self, path: str) -> Command:
        """A command that prints a file."""

    @abstractmethod
    def parts(self, directory: str) -> Command:
        """A command that prints a directory's `part-*` files, in order."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Deletes a tree for good."""

    def stored(self, source: Input) -> str:
        """The input's path here. Only the latest input is kept, so that it stays in memory."""
        path = f"/{source.path.name}"
        if source != self._stored:
            self.drop_input()
            self.put(source.path, path)
            self._stored = source
        return path

    def drop_input(self) -> None:
        if self._stored:
            self.remove(f"/{self._stored.path.name}")
            self._stored = None


class Shell(Store):
    """A file system with the commands of `hadoop fs`."""

    @abstractmethod
    def fs(self, *arguments: str | Path) -> Command:
        """The file shell, with these arguments."""

    @abstractmethod
    def job(self, *arguments: str | Path) -> Command:
        """A built-in job, as NAME, options, IN and OUT."""

    @abstractmethod
    def streaming(self, *arguments: str | Path) -> Command:
        """`mapred streaming`, with these arguments."""

    @abstractmethod
    def webhdfs(self, path: str, operation: str) -> str:
        """The URL, with credentials, of a WebHDFS operation."""

    def put(self, source: Path, target: str) -> None:
        run(self.fs("-put", source, target))

    def get(self, source: str, target: Path) -> None:
        run(self.fs("-get", source, target))

    def cat(self, path: str) -> Command:
        return self.fs("-cat", path)

    def parts(self, directory: str) -> Command:
        return self.cat(f"{directory}/part-*")

    def remove(self, path: str) -> None:
        run(self.fs("-rm", "-r", "-skipTrash", path))
