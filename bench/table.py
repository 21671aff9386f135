"""Writes results as Markdown. Every figure is shown, whoever wins."""

from bench.results import Results
from bench.row import SENGI
from bench.rows import COMPARED, SENGI_ALONE
from bench.scores import Score, rounded, scores

_VERDICTS = {True: "met", False: "**missed**", None: "not measured"}
_HEADER = [
    "| Work | sengi | Others, and sengi's advantage over each | Target |",
    "| --- | --- | --- | --- |",
]


def markdown(results: Results) -> str:
    lines = [f"Measured on {results.machine}."]
    if results.versions:
        lines.append(f"Peers: {'; '.join(results.versions)}.")
    if results.shrink > 1:
        lines.append(f"**Every input was {results.shrink} times smaller than its row says.**")
    for heading, rows in (
        ("Beside the peers", COMPARED),
        ("Other shapes, faults and sizes", SENGI_ALONE),
    ):
        if body := [_line(score) for score in scores(results, rows)]:
            lines += ["", f"### {heading}", "", *_HEADER, *body]
    return "\n".join(lines) + "\n"


def _line(score: Score) -> str:
    ours = score.figure(SENGI) if SENGI in score.medians else "**failed**"
    others = [_other(score, name) for name in score.medians if name != SENGI]
    others += [f"{name} failed" for name in score.failed if name != SENGI]
    targets = [f"{aim}: {_VERDICTS[met]}" for aim, met in score.targets()]
    return f"| {score.measure.title} | {ours} | {'; '.join(others)} | {'; '.join(targets)} |"


def _other(score: Score, name: str) -> str:
    ratio = score.advantage(name)
    return f"{name} {score.figure(name)}" + (f" ({rounded(ratio, 2)}x)" if ratio else "")
