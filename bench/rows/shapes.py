"""sengi alone on data that is not the plain case, beside the plain case of the same size."""

from bench.data import MIB, Input
from bench.lab import Lab
from bench.row import SENGI, Measure, Row
from bench.rows.jobs import ONE_REPLICA, Source, on_sengi, shaped

_SIZE = 256 * MIB
_PLAIN = "sengi on plain data"


def _gzipped(lab: Lab) -> Input:
    return lab.data.gzipped(lab.input("text", _SIZE), pieces=8)


def _many_files(lab: Lab) -> Input:
    return lab.data.in_pieces(lab.input("text", _SIZE), lab.count(4000))


def _row(job: str, name: str, title: str, source: Source | None = None) -> Row:
    work, plain = ("Sort", "records") if job == "sort" else ("Word count", "text")
    options = ONE_REPLICA if job == "sort" else []
    return Row(
        f"{job}-{name}",
        [Measure(f"{work}, 256 MiB, {title}", times_better_than={_PLAIN: 1 / 3})],
        {
            SENGI: on_sengi(job, source or shaped(name, _SIZE), *options),
            _PLAIN: on_sengi(job, shaped(plain, _SIZE), *options),
        },
    )


ROWS = [
    _row("sort", "shared-prefix", "keys with a long shared prefix"),
    _row("sort", "skewed", "one key in half of the records"),
    _row("sort", "sorted", "sorted input"),
    _row("wordcount", "distinct", "all words distinct"),
    _row("wordcount", "long-lines", "lines of up to 1 MB"),
    _row("wordcount", "non-ascii", "non-ASCII text"),
    _row("wordcount", "gzip", "gzip", _gzipped),
    _row("wordcount", "many-files", "4,000 files", _many_files),
]
