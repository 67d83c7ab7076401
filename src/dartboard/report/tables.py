"""The leaderboard as a table, and any table as Markdown."""

import re
from typing import Any

import polars as pl

from dartboard.report import wording
from dartboard.report.leaderboard import Board
from dartboard.report.pairs import paired_view
from dartboard.report.rows import Row

METRICS = (
    *("roc_auc", "pr_auc", "f1", "macro_f1", "accuracy", "precision", "recall", "mcc"),
    *("rank_ic", "rmse", "mae", "mase", "total_return", "sharpe", "max_drawdown", "darts_p_value"),
)
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def leaderboard(boards: list[Board]) -> pl.DataFrame:
    """A row for each configuration. Of `METRICS`, those that some row has get a column."""
    entries = [_entry(board, rank, row) for board in boards for rank, row in enumerate(board.rows, 1)]
    table = pl.DataFrame(entries, infer_schema_length=None).fill_nan(None)
    table = table.drop(name for name in METRICS if table[name].is_null().all())
    return table.with_columns(pl.col(pl.Float64).round_sig_figs(10))


def _entry(board: Board, rank: int, row: Row) -> dict[str, Any]:
    return {
        **{name: row.param(name) or None for name in ("dataset", "label", "model", "validation")},
        "settings": " ".join(filter(None, [*board.shared, row.settings])) or None,
        "rank": rank,
        "headline": row.evidence.headline,
        "score": row.score,
        "low": row.interval[0],
        "high": row.interval[1],
        "seeds": len(row.runs),
        "seed_std": row.spread,
        "strongest_baseline": row.rival,
        "baseline_score": row.baselines[row.rival],
        "beats_baseline": row.beats_baseline,
        "verdict": row.verdict,
        "p_value": row.p_value,
        "p_uncorrected": row.p_uncorrected,
        "tried": board.tried,
        "p_vs_leader": row.p_vs_leader,
        "among_best": row.among_best,
        "deflated_sharpe": row.deflated_sharpe,
        "overfitting_probability": board.overfitting,
        **{name: row.metric(name) for name in METRICS},
        **{name: row.metric(name) for name in sorted(row.runs[0].metrics) if name.startswith("paper_")},
        "test_set": row.tag("test_set"),
        "test_samples": row.evidence.rows,
        "chronological": row.tag("chronological"),
        "simulated": board.simulated,
        "run_id": row.runs[0].run_id,
        "url": row.runs[0].url or None,
        "command": row.tag("command"),
    }


def beside(board: Board) -> list[str]:
    """Up to two metrics to show next to the headline: one of the predictions, and one of their backtest."""
    logged = board.leader.runs[0].metrics.keys() - {board.evidence.headline}
    kinds = ("f1", "roc_auc", "accuracy", "mase", "mae", "max_drawdown"), ("sharpe", "total_return")
    return [found[0] for kind in kinds if (found := [name for name in kind if name in logged])]


def readable(board: Board) -> pl.DataFrame:
    """One board's main columns, rounded for reading."""
    headline = board.evidence.headline
    return pl.DataFrame(
        {
            "#": str(rank),
            "model": row.param("model"),
            "validation": row.param("validation"),
            "settings": row.settings,
            wording.metric_name(headline): wording.number(row.score, headline),
            "95% interval": wording.interval(row),
            "seeds": wording.seeds(row),
            "strongest baseline": f"{wording.number(row.baselines[row.rival], headline)} ({row.rival})",
            "corrected p": wording.p_text(row.p_value),
            "verdict": wording.VERDICTS[row.verdict],
        }
        for rank, row in enumerate(board.rows, 1)
    )


def markdown_table(table: pl.DataFrame) -> str:
    header, *rows = ([_plain(cell) for cell in row] for row in (table.columns, *table.rows()))
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def markdown_report(boards: list[Board]) -> str:
    blocks = ["# Leaderboard", _plain(" ".join(wording.opening(boards)))]
    for board in boards:
        blocks += [
            f"## {_plain(wording.title(board))}",
            f"**{_plain(wording.answer(board))}** {_plain(wording.reason(board))}",
            _plain(f"{wording.scope(board)}. {' '.join(board.shared)}"),
            markdown_table(readable(board)).rstrip(),
            _plain(wording.paired(view, board.evidence.headline)) if (view := paired_view(board)) else "",
            "\n".join(f"- {_plain(caveat)}" for caveat in wording.caveats(board)),
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _plain(value: Any) -> str:
    """Text that no Markdown renderer takes for markup."""
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
