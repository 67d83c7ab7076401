"""The headline score beside the strongest baseline's, in each year, size, liquidity and market regime."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dartboard.explanation.estimates import Estimate, tested
from dartboard.explanation.record import Explanation
from dartboard.metrics import Metric
from dartboard.tasks.predictions import as_baseline
from dartboard.verdicts.blocks import Blocks, cut_blocks
from dartboard.verdicts.weighing import parts_of

MIN_ROWS = 10
"""A segment with fewer is left out."""
_COLUMNS = {"by": pl.String, "segment": pl.String, "order": pl.Int64, "samples": pl.Int64} | dict.fromkeys(
    ("score", "baseline", "lead", "low", "high"), pl.Float64
)


def segments(
    metric: Metric, predictions: pl.DataFrame, baselines: Sequence[str], cuts: Mapping[str, pl.Series]
) -> Explanation:
    """`cuts` give each row of the predictions a segment. Each is tested against the others of its cut."""
    scores = [metric.direction * metric(as_baseline(predictions, name)) for name in baselines]
    baseline = baselines[int(np.nan_to_num(scores, nan=-np.inf).argmax())]
    blocks, rows, contrasts = _blocks(metric, predictions), [], []
    for by, cut in ({"year": predictions["known_at"].dt.year()} | dict(cuts)).items():
        leads, sizes = [], []
        for order, name in enumerate(cut.drop_nulls().unique().sort()):
            inside = (cut == name).fill_null(False).to_numpy()
            table = predictions.filter(inside)
            score, rival = metric(table), metric(as_baseline(table, baseline))
            if table.height < MIN_ROWS or np.isnan(score - rival):
                continue
            leads.append(_lead(metric, table, baseline, replace(blocks, of_row=blocks.of_row[inside])))
            sizes.append(table.height)
            # A year spans too few of the whole test's blocks, but may hold enough of its own.
            own = leads[-1] if leads[-1].testable else _lead(metric, table, baseline, _blocks(metric, table))
            interval = own.interval if _is_mean(metric) else (None, None)
            lead = metric.direction * (score - rival)
            rows.append((by, str(name), order, table["sample_id"].n_unique(), score, rival, lead, *interval))
        contrasts += _contrasts(leads, np.array(sizes))
    table = pl.DataFrame(rows, schema=_COLUMNS, orient="row").hstack(tested(contrasts))
    table = table.sort("statistic", "lead", descending=True, nulls_last=True).drop("statistic")
    return Explanation(metric=metric.name, baseline=baseline, segments=table)


def _is_mean(metric: Metric) -> bool:
    """False of a total return, which grows with the rows and adds up on another scale."""
    return metric.additive(0.5) == 0.5


def _blocks(metric: Metric, table: pl.DataFrame) -> Blocks:
    return cut_blocks(table, metric.information(table)[1])


def _lead(metric: Metric, table: pl.DataFrame, baseline: str, blocks: Blocks) -> Estimate:
    weights = metric.information(table)[0]
    shares = np.bincount(blocks.of_row, weights / weights.sum(), blocks.count)
    used, block = np.unique(blocks.of_row, return_inverse=True)
    own, theirs = (
        parts_of(metric.split(view, block, len(used)), shares[used]) if len(used) > 1 else metric(view)
        for view in (table, as_baseline(table, baseline))
    )
    parts = np.zeros((1, blocks.count))
    parts[0, used] = np.nan_to_num(metric.direction * (own - theirs))
    return Estimate(parts / (1 if _is_mean(metric) else table.height), shares, blocks)


def _contrasts(leads: list[Estimate], sizes: np.ndarray) -> list[Estimate]:
    """Each lead less that of the others. Blocks are measured from the common lead, as if all were alike."""
    if len(leads) < 2:
        return [replace(lead, shares=0 * lead.shares) for lead in leads]
    parts, shares = np.array([lead.parts[0] for lead in leads]), np.array([lead.shares for lead in leads])
    residuals = parts - shares * np.average(parts.sum(axis=1), weights=sizes)
    others = (sizes @ residuals - sizes[:, None] * residuals) / (sizes.sum() - sizes[:, None])
    return [Estimate(own[None], sizes @ shares / sizes.sum(), leads[0].blocks) for own in residuals - others]
