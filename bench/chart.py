"""Draws results as an SVG: a panel of bars for each timed row, each panel on its own scale."""

from html import escape

from bench.results import Results
from bench.row import SENGI
from bench.rows import COMPARED
from bench.scores import Score, scores

_COLUMNS = 2
_PANEL_WIDTH, _LABEL_WIDTH, _BAR_WIDTH = 450, 180, 190
_LINE, _MARGIN = 20, 16
_OURS, _THEIRS, _INK = "#d9600f", "#9aa5b1", "#1f2933"


def svg(results: Results) -> str:
    timed = [s for s in scores(results, COMPARED) if s.measure.unit == "s" and s.medians]
    shapes = [_text(_MARGIN, _LINE + 4, f"Shorter is faster. {results.machine}.")]
    top = 2 * _LINE
    for first in range(0, len(timed), _COLUMNS):
        neighbours = timed[first : first + _COLUMNS]
        for column, score in enumerate(neighbours):
            shapes += _panel(score, _MARGIN + column * _PANEL_WIDTH, top)
        top += _LINE * (2 + max(len(score.medians) for score in neighbours))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_MARGIN + _COLUMNS * _PANEL_WIDTH}"'
        f' height="{top}" font-family="sans-serif" font-size="13" fill="{_INK}">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _panel(score: Score, left: int, top: int) -> list[str]:
    shapes = [_text(left, top + _LINE - 4, score.measure.title, ' font-weight="bold"')]
    longest, bars = max(score.medians.values()), left + _LABEL_WIDTH
    for line, name in enumerate(sorted(score.medians, key=score.medians.__getitem__), start=2):
        base = top + line * _LINE - 4
        width = max(1, round(_BAR_WIDTH * score.medians[name] / longest))
        colour = _OURS if name == SENGI else _THEIRS
        shapes += [
            _text(bars - 8, base, name, ' text-anchor="end"'),
            f'<rect x="{bars}" y="{base - 12}" width="{width}" height="14" fill="{colour}"/>',
            _text(bars + width + 6, base, score.figure(name)),
        ]
    return shapes


def _text(x: int, y: int, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}"{attributes}>{escape(words)}</text>'
