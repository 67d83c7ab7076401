"""A board as a table for reading, and any table as Markdown."""

import re
from typing import Any

import polars as pl

from dartboard.metrics import BESIDE_HEADLINE, Metric
from dartboard.report import subjects, wording
from dartboard.verdicts import Board
from dartboard.verdicts.pairs import paired_view

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def beside(board: Board) -> list[Metric]:
    """Up to two metrics to show next to the headline: one of the predictions, and one of their backtest."""
    shown = board.evidence.strongest.keys() - {board.leader.headline.name}
    return [found[0] for group in BESIDE_HEADLINE if (found := [m for m in group if m.name in shown])]


def readable(board: Board) -> pl.DataFrame:
    """One board's main columns, rounded for reading."""
    headline = board.leader.headline
    return pl.DataFrame(
        {
            "#": str(rank),
            "model": row.param("model"),
            "validation": row.param("validation"),
            "settings": row.settings,
            headline.title: headline.text(row.score),
            "95% interval": wording.interval(row),
            "seeds": wording.seeds(row),
            "strongest baseline": f"{headline.text(row.baselines[row.rival])} ({row.rival})",
            "corrected p": wording.p_text(row.verdict.beats.p_value),
            "verdict": wording.VERDICTS[row.verdict.status],
            "adds": str(row.verdict.adds),
            "pays": str(row.verdict.pays),
            "return": wording.earned(row),
            "market": wording.earned(row, "market"),
        }
        for rank, row in enumerate(board.rows, 1)
    )


def markdown_table(table: pl.DataFrame) -> str:
    header, *rows = ([_plain(cell) for cell in row] for row in (table.columns, *table.rows()))
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def markdown_report(boards: list[Board]) -> str:
    blocks = ["# Leaderboard", _plain(" ".join(wording.opening(boards)))]
    blocks += [subjects.SCHEMES * subjects.uses_schemes(boards), *map(_plain, boards[0].damaged)]
    for board, title in zip(boards, subjects.titles(boards), strict=True):
        blocks += [
            f"## {_plain(title)}",
            f"**{_plain(wording.answer(board))}** {_plain(wording.reason(board))}",
            _plain(f"{subjects.about(board)} {' '.join(board.shared)}"),
            markdown_table(readable(board)).rstrip(),
            _plain(wording.paired(view, board.leader.headline)) if (view := paired_view(board)) else "",
            "\n".join(f"- {_plain(caveat)}" for caveat in wording.caveats(board)),
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _plain(value: Any) -> str:
    """Text that no Markdown renderer takes for markup."""
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
