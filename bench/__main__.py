"""Times sengi beside its peers, checks every output, and writes a table and a chart."""

import argparse
import signal
import sys
from itertools import groupby
from pathlib import Path

from bench import chart, table, tools
from bench.lab import Lab
from bench.process import TrialError
from bench.results import Results, this_machine
from bench.row import Row
from bench.rows import COMPARED, SENGI_ALONE
from bench.runner import run_row

_ROWS = {row.name: row for row in COMPARED + SENGI_ALONE}
_PAGE = tools.BENCH.parent / "docs/benchmarks.md"
_BEGIN, _END = "<!-- results -->\n", "<!-- end of results -->\n"


def _row(name: str) -> Row:
    if name not in _ROWS:
        raise argparse.ArgumentTypeError(f"no row is called {name}; there are {', '.join(_ROWS)}")
    return _ROWS[name]


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above zero")
    return int(text)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python3 -m bench", description=__doc__, epilog=f"Rows: {', '.join(_ROWS)}."
    )
    add = parser.add_argument
    add("rows", nargs="*", type=_row, metavar="ROW", help="default: all")
    add("--sengi-only", action="store_true", help="leave the peers out")
    add("--rounds", type=_positive, default=3, metavar="N", help="default: 3")
    add("--shrink", type=_positive, default=1, metavar="N", help="make inputs N times smaller")
    add("--built", type=Path, metavar="DIR", help="use this cargo output instead of building")
    add("--out", type=Path, default=tools.CACHE / "results", metavar="DIR", help="%(default)s")
    add("--resume", action="store_true", help="keep saved rows, and run the named or missing ones")
    add("--publish", action="store_true", help="run nothing; put the saved results in docs/")
    return parser.parse_args()


def _measure(arguments: argparse.Namespace, results: Results, saved: Path) -> None:
    build = tools.Build(arguments.built.resolve()) if arguments.built else tools.build()
    if not arguments.sengi_only:
        tools.install_peers()
        results.versions = tools.peer_versions()
    rows = arguments.rows or [row for row in _ROWS.values() if row.name not in results.trials]
    # The peers stop, and give their memory and disk back, before the rows that do not use them.
    for _, group in groupby(rows, key=COMPARED.__contains__):
        with Lab(build, results.shrink) as lab:
            for row in group:
                trials = run_row(lab, row, arguments.rounds, not arguments.sengi_only)
                results.trials[row.name] = trials
                _save(results, saved)


def _save(results: Results, saved: Path) -> None:
    results.save(saved)
    saved.with_name("table.md").write_text(table.markdown(results))
    saved.with_name("chart.svg").write_text(chart.svg(results))


def _publish(results: Results) -> None:
    before, _, rest = _PAGE.read_text().partition(_BEGIN)
    picture = "![Time taken by each contestant](benchmarks.svg)\n\n"
    section = _BEGIN + picture + table.markdown(results) + _END
    _PAGE.write_text(before + section + rest.partition(_END)[2])
    _PAGE.with_suffix(".svg").write_text(chart.svg(results))


def main() -> int:
    arguments = _arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments.out.mkdir(parents=True, exist_ok=True)
    saved = arguments.out / "results.json"
    results = Results(arguments.shrink, this_machine())
    if arguments.resume or arguments.publish:
        results = Results.load(saved)
    if arguments.publish:
        _publish(results)
    else:
        _measure(arguments, results, saved)
    print(table.markdown(results), end="")
    return int(any(results.failed(row) for row in results.trials))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (TrialError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted; go on with --resume")
