"""The leaderboard as one table."""

from collections.abc import Sequence
from math import nan
from typing import Any

import polars as pl

from dartboard.metrics import METRICS
from dartboard.verdicts.answers import TAGS
from dartboard.verdicts.boards import Board
from dartboard.verdicts.rows import Row

_LOGGED = ("tp", "fp", "tn", "fn", "added_rank_ic", "added_correlation", "darts_p_value")


def leaderboard(boards: Sequence[Board]) -> pl.DataFrame:
    """A row for each configuration. Of the main metrics, those that some row has get two columns."""
    entries = [_entry(board, rank, row) for board in boards for rank, row in enumerate(board.rows, 1)]
    table = (
        pl.DataFrame(entries, infer_schema_length=None)
        .fill_nan(None)
        .cast(dict.fromkeys(TAGS.values(), pl.Boolean))
    )
    absent = [name for name in (*METRICS, *_LOGGED) if table[name].is_null().all()]
    table = table.drop(*absent, *(f"baseline_{name}" for name in absent), strict=False)
    return table.with_columns(pl.col(pl.Float64).round_sig_figs(10))


def _entry(board: Board, rank: int, row: Row) -> dict[str, Any]:
    evidence, verdict = row.evidence, row.verdict
    scores: dict[str, float] = {}
    for name in METRICS:
        scores |= {name: row.metric(name), f"baseline_{name}": evidence.strongest.get(name, nan)}
    return {
        **{name: row.param(name) or None for name in ("dataset", "label", "model", "validation")},
        "settings": " ".join(filter(None, [*board.shared, row.settings])) or None,
        "rank": rank,
        "headline": row.headline.name,
        "score": row.score,
        "low": evidence.interval[0],
        "high": evidence.interval[1],
        "seeds": len(row.runs),
        "seed_std": row.spread,
        "strongest_baseline": row.rival,
        "baseline_score": row.baselines[row.rival],
        **{tag: getattr(verdict, tag) for tag in TAGS.values()},
        "verdict": verdict.status,
        "p_value": verdict.beats.p_value,
        "p_uncorrected": verdict.beats.p_uncorrected,
        "tried": verdict.beats.tried or None,
        "adds_p_value": verdict.adds.p_value,
        "pays_p_value": verdict.pays.p_value,
        "pays_tried": verdict.pays.tried or None,
        "detectable_lead": verdict.detectable_lead,
        "data_needed": verdict.beats.shortfall if verdict.beats.shortfall > 1 else nan,
        "p_vs_leader": row.p_vs_leader,
        "among_best": row.among_best,
        "deflated_sharpe": row.deflated_sharpe,
        "overfitting_probability": board.overfitting,
        **scores,
        **{name: row.metric(name) for name in _LOGGED},
        **{name: row.metric(name) for name in sorted(row.runs[0].metrics) if name.startswith("paper_")},
        "test_set": evidence.test_set,
        "test_samples": evidence.rows,
        "chronological": row.tag("chronological"),
        "simulated": evidence.simulated,
        "run_id": row.runs[0].run_id,
        "url": row.runs[0].url or None,
        "command": row.tag("command") or None,
    }
