"""A job for mrjob in three steps, with a combiner, sorted values, a map-only step and counters."""

from collections.abc import Iterable, Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class WordFrequency(MRJob):  # type: ignore[misc]
    """Lists the words that occur each number of times."""

    SORT_VALUES = True

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.count),
            MRStep(reducer=self.gather),
            MRStep(mapper=self.join),
        ]

    def split(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        self.increment_counter("text", "lines")
        for word in line.split():
            yield word, 1

    def add(self, word: str, counts: Iterable[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def count(self, word: str, counts: Iterable[int]) -> Iterator[tuple[int, str]]:
        yield sum(counts), word

    def gather(self, count: int, words: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        self.increment_counter("text", "frequencies")
        yield count, list(words)

    def join(self, count: int, words: list[str]) -> Iterator[tuple[int, str]]:
        yield count, " ".join(words)


if __name__ == "__main__":
    WordFrequency.run()
